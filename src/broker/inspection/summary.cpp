#include "broker/inspection/summary.h"

#include <map>

#include "broker/broker.h"
#include "broker/inspection/walk.h"
#include "broker/routing/directives.h"

namespace waybill::broker {
namespace {

/// A publisher may have written the header, so it may be longer than any failure note.
constexpr std::size_t kErrorLineBytesMax = 8U << 10U;

/// One walk counts exactly if all the errors fit. If not, it has found the commonest, by the method
/// of Misra and Gries, and a second walk counts those.
class Summary final : public Visitor, public std::enable_shared_from_this<Summary> {
 public:
  Summary(Holder& holder, std::size_t bytes_max, std::function<void(std::vector<ParkedCount>)> done)
      : broker_(holder.broker()),
        holder_id_(holder.id()),
        end_id_(holder.store().next_id()),
        bytes_left_(bytes_max),
        done_(std::move(done)) {}

  void walk(Holder& holder) {
    Listing listing(State::parked);
    listing.end_at(end_id_);
    start_walk(holder, std::move(listing), {}, shared_from_this());
  }

  Step visit(Holder& /*holder*/, const Row& /*row*/, const Message& message) override {
    set_key(message);
    broker_.meter().add(cost::kLookUp + cost::bytes(key_.size()));
    if (const auto found = counts_.find(key_); found != counts_.end()) {
      ++found->second;
    } else if (recounting_) {
      ++others_[message.parked_for];
    } else if (bytes_of(key_) <= bytes_left_) {
      bytes_left_ -= bytes_of(key_);
      counts_.emplace(key_, 1);
    } else {
      take_one_from_each();
    }
    return Step::next;
  }

  void finish(const WalkEnd& /*end*/) override {
    Holder* holder = broker_.registry().find(holder_id_);
    if (holder == nullptr) return done_({});
    if (!overflowed_ || recounting_) return done_(result());
    recounting_ = true;
    for (auto& [key, count] : counts_) count = 0;
    walk(*holder);
  }

 private:
  static constexpr std::size_t kErrorAt = 2;

  static std::size_t bytes_of(const std::string& key) {
    return kParkedCountBytes + (2 * key.size());
  }

  /// A key is the reason, whether there is an error, and that error's first line.
  void set_key(const Message& message) {
    const auto error = last_error_in(message.parsed());
    key_ = {static_cast<char>(message.parked_for), static_cast<char>(error.has_value())};
    key_ += first_line_of(error.value_or(""));
  }

  void take_one_from_each() {
    overflowed_ = true;
    broker_.meter().add(counts_.size() * cost::kRow);
    for (auto next = counts_.begin(); next != counts_.end();) {
      const auto entry = next++;
      if (--entry->second > 0) continue;
      bytes_left_ += bytes_of(entry->first);
      counts_.erase(entry);
    }
  }

  [[nodiscard]] std::vector<ParkedCount> result() const {
    broker_.meter().add(counts_.size() * cost::kRow);
    std::vector<ParkedCount> all;
    all.reserve(counts_.size() + others_.size());
    for (const auto& [key, count] : counts_) {
      if (count == 0) continue;
      all.push_back({static_cast<Reason>(key[0]),
                     key[1] != 0 ? std::optional(key.substr(kErrorAt)) : std::nullopt, count});
    }
    for (const auto& [reason, count] : others_) all.push_back({reason, std::nullopt, count, true});
    return all;
  }

  Broker& broker_;
  ObjectId holder_id_;
  MessageId end_id_;
  std::size_t bytes_left_;
  std::function<void(std::vector<ParkedCount>)> done_;
  StringMap<std::uint64_t> counts_;
  std::map<Reason, std::uint64_t> others_;
  std::string key_;
  bool overflowed_ = false;
  bool recounting_ = false;
};

}  // namespace

std::optional<std::string_view> last_error_in(const amqp::Properties& properties) {
  return find_header(properties, header::kLastError).value_or(amqp::Value()).as_string();
}

std::string_view first_line_of(std::string_view error) {
  std::string_view line = error.substr(0, kErrorLineBytesMax);
  line = line.substr(0, line.find('\n'));
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

void summarise_parked(Holder& holder, std::size_t bytes_max,
                      std::function<void(std::vector<ParkedCount>)> done) {
  std::make_shared<Summary>(holder, bytes_max, std::move(done))->walk(holder);
}

}  // namespace waybill::broker
