#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <list>
#include <unordered_map>

#include "broker/routing/router.h"

namespace waybill::broker {
namespace {

/// Clients choose the width of a number themselves, so only values are compared.
bool satisfies(const amqp::Value& value, const amqp::Value& wanted) {
  if (wanted.type == amqp::FieldType::none || value == wanted) return true;
  if (wanted.as_string()) return value.as_string() == wanted.as_string();
  if (wanted.as_integer() || value.as_integer()) return value.as_integer() == wanted.as_integer();
  return wanted.as_double() && value.as_double() == wanted.as_double();
}

/// The same for two values of which one satisfies the other, unless the wanted one is void.
std::size_t hash_of(const amqp::Field& field) {
  std::size_t hash = StringHash()(field.name);
  if (field.value.type == amqp::FieldType::none) return hash;
  const auto number = field.value.as_double();
  boost::hash_combine(hash, number ? std::hash<double>()(*number) : StringHash()(field.value.raw));
  return hash;
}

/// Finds bindings by the headers that they ask for, so a message is compared only with those that
/// share one of its values. An `any` binding is listed under each of its values, and an `all`
/// binding under the one that the fewest others have.
class HeadersRouter final : public Router {
 public:
  [[nodiscard]] Result<> check(amqp::Table arguments) const override {
    const auto mode = arguments.find("x-match");
    if (!mode) return {};
    if (!mode->as_string()) {
      return fail(Fault::invalid, "Invalid x-match field type {}; expected longstr",
                  name_of(mode->type));
    }
    for (const std::string_view known : {"all", "any", "all-with-x", "any-with-x"}) {
      if (mode->raw == known) return {};
    }
    return fail(Fault::invalid,
                "Invalid x-match field value; expected all, any, all-with-x, or any-with-x");
  }

  void add(const Binding& binding) override {
    const amqp::Table arguments(binding.arguments);
    const auto mode = arguments.find("x-match").value_or(amqp::Value()).raw;
    Matcher& matcher = matchers_[&binding] = {binding.destination, mode.starts_with("any")};
    std::vector<std::size_t> hashes;
    for (const amqp::Field field : arguments) {
      if (field.name == "x-match" || (field.name.starts_with("x-") && !mode.ends_with("-with-x"))) {
        continue;
      }
      matcher.wanted.push_back(field);
      hashes.push_back(hash_of(field));
    }
    if (!matcher.any) hashes = {hashes.empty() ? kEveryMessage : rarest_of(hashes)};
    for (const std::size_t hash : hashes) {
      Bucket& bucket = buckets_[hash];
      matcher.places.emplace_back(hash, bucket.insert(bucket.end(), &matcher));
    }
  }

  void remove(const Binding& binding) override {
    const auto matcher = matchers_.extract(&binding);
    for (const auto& [hash, place] : matcher.mapped().places) {
      const auto bucket = buckets_.find(hash);
      bucket->second.erase(place);
      if (bucket->second.empty()) buckets_.erase(bucket);
    }
  }

  Work match(std::string_view /*routing_key*/, amqp::Table headers, Matches& found) override {
    fields_.clear();
    for (const amqp::Field field : headers) fields_.push_back(field);
    if (fields_.size() > kUnsortedFieldsMax)
      std::ranges::stable_sort(fields_, {}, &amqp::Field::name);
    ++messages_;
    Work work = match_bucket(kEveryMessage, found);
    for (const amqp::Field& field : fields_) {
      // Only the first header of a name counts, and many of one name must not cost more.
      if (find_field(field.name) != &field) continue;
      work += match_bucket(hash_of({field.name, {}}), found) + match_bucket(hash_of(field), found);
    }
    return work + (fields_.size() * cost::kRow);
  }

 private:
  static constexpr std::size_t kUnsortedFieldsMax = 32;
  static constexpr std::size_t kEveryMessage = 0;

  struct Matcher;
  using Bucket = std::list<Matcher*>;
  struct Matcher {
    Holder* destination = nullptr;
    bool any = false;
    std::vector<amqp::Field> wanted;
    std::vector<std::pair<std::size_t, Bucket::iterator>> places;
    std::uint64_t last_message = 0;  ///< The last that it was compared with.
  };

  [[nodiscard]] std::size_t rarest_of(const std::vector<std::size_t>& hashes) const {
    return std::ranges::min(hashes, {}, [this](std::size_t hash) {
      const auto bucket = buckets_.find(hash);
      return bucket == buckets_.end() ? 0 : bucket->second.size();
    });
  }

  [[nodiscard]] const amqp::Field* find_field(std::string_view name) const {
    const auto field = fields_.size() > kUnsortedFieldsMax
                           ? std::ranges::lower_bound(fields_, name, {}, &amqp::Field::name)
                           : std::ranges::find(fields_, name, &amqp::Field::name);
    return field != fields_.end() && field->name == name ? &*field : nullptr;
  }

  Work match_bucket(std::size_t hash, Matches& found) {
    const auto bucket = buckets_.find(hash);
    if (bucket == buckets_.end()) return 0;
    const auto present = [this](const amqp::Field& wanted) {
      const amqp::Field* field = find_field(wanted.name);
      return field != nullptr && satisfies(field->value, wanted.value);
    };
    Work work = 0;
    for (Matcher* matcher : bucket->second) {
      if (std::exchange(matcher->last_message, messages_) == messages_) continue;
      work += (1 + matcher->wanted.size()) * cost::kRowScan;
      if (matcher->any ? std::ranges::any_of(matcher->wanted, present)
                       : std::ranges::all_of(matcher->wanted, present)) {
        found.holders.push_back(matcher->destination);
      }
    }
    return work;
  }

  std::unordered_map<const Binding*, Matcher> matchers_;
  std::unordered_map<std::size_t, Bucket> buckets_;
  std::vector<amqp::Field> fields_;  ///< Of the message that is being matched.
  std::uint64_t messages_ = 0;
};

}  // namespace

std::unique_ptr<Router> make_headers_router() { return std::make_unique<HeadersRouter>(); }

}  // namespace waybill::broker
