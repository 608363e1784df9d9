#include "broker/groups/group_listing.h"

#include <set>

#include "broker/broker.h"
#include "broker/groups/groups.h"

namespace waybill::broker {
namespace {

constexpr std::size_t kCandidateRows = 256;
constexpr std::size_t kCountedRows = 4096;
/// Keeps a request short where few keys have the state that it asks for.
constexpr std::size_t kKeysExaminedMax = 20'000;

/// Counts the messages of one key.
class GroupCount {
 public:
  [[nodiscard]] Progress step(const GroupIndex& index, GroupKey key) {
    const store::Page page = index.find(kParts.at(part_), key, after_, kCountedRows);
    if (page.deferred) return Progress::waiting;
    counts_.at(part_) += page.rows.size();
    if (!page.rows.empty()) sample_ = page.rows.back();
    after_ = page.at_end ? MessageId{} : page.reached.id;
    part_ += page.at_end ? 1 : 0;
    return Progress::more;
  }
  [[nodiscard]] bool is_done() const { return part_ == kParts.size(); }
  /// One of its messages, if it has any.
  [[nodiscard]] const std::optional<Row>& sample() const { return sample_; }

  /// Without its key.
  [[nodiscard]] ListedGroup result(std::uint64_t taken, std::uint64_t concurrency) const {
    const auto [held, retrying, returned, ready] = counts_;
    ListedGroup group{.ready = returned + ready - std::min(taken, returned + ready),
                      .out = held + retrying + taken};
    const bool may_go = group.ready > 0 && (concurrency == 0 || group.out < concurrency);
    group.state = may_go ? GroupState::ready : GroupState::busy;
    if (retrying > 0) group.state = GroupState::retrying;
    if (held > 0) group.state = GroupState::held;
    return group;
  }

 private:
  std::array<std::uint64_t, kParts.size()> counts_{};
  std::size_t part_ = 0;
  MessageId after_{};
  std::optional<Row> sample_;
};

/// What the parts of the index have shown so far of the next keys.
struct KeySearch {
  std::size_t parts = 0;
  std::set<GroupKey> keys;
  std::optional<GroupKey> last;
};

class GroupListing {
 public:
  GroupListing(Queue& queue, const GroupQuery& query, std::function<void(GroupPage)> done)
      : broker_(queue.broker()), queue_id_(queue.id()), query_(query), done_(std::move(done)) {
    page_.next = query.after;
  }

  Progress operator()() {
    auto* queue = static_cast<Queue*>(broker_.registry().find(queue_id_));
    Groups* groups = queue != nullptr ? queue->groups() : nullptr;
    if (groups == nullptr) return finish(true);
    if (groups->is_regrouping()) return Progress::waiting;
    if (std::exchange(grouping_, groups->index().id()) != groups->index().id()) count_ = {};
    while (true) {
      if (candidates_.empty() && has_all_candidates_) return finish(true);
      if (page_.items.size() == query_.limit || examined_ == kKeysExaminedMax ||
          bytes_ >= query_.page_bytes) {
        return finish(false);
      }
      const Progress progress = candidates_.empty() ? find_candidates(groups->index())
                                : count_.is_done()
                                    ? add_counted(*queue, *groups)
                                    : count_.step(groups->index(), *candidates_.begin());
      broker_.meter().add(cost::kLookUp);
      if (progress == Progress::waiting || broker_.meter().slice_is_used()) return progress;
    }
  }

 private:
  Progress finish(bool at_end) {
    if (at_end) page_.next.reset();
    done_(std::move(page_));
    return Progress::done;
  }

  /// Whether each key with the wanted state has a message in that part or another that is searched.
  [[nodiscard]] bool is_searched(Part part) const {
    if (query_.state == GroupState::held) return part == Part::held;
    if (query_.state == GroupState::retrying) return part == Part::retrying;
    return !query_.state || !is_out(part);
  }

  /// Searches one part at a time. The keys are complete up to the nearest place where one stopped.
  Progress find_candidates(const GroupIndex& index) {
    const Place after = page_.next ? Place{*page_.next, store::kLastPlace.id} : Place{};
    if (const Part part = kParts.at(search_.parts); is_searched(part)) {
      const store::Page page = index.list(part).browse(after, kCandidateRows, IfCold::defer);
      if (page.deferred && page.rows.empty()) return Progress::waiting;
      for (const Row& row : page.rows) search_.keys.insert(row.rank);
      const GroupKey reached = page.reached.rank;
      if (!page.at_end) search_.last = std::min(search_.last.value_or(reached), reached);
    }
    if (++search_.parts < kParts.size()) return Progress::more;
    auto [parts, keys, last] = std::exchange(search_, {});
    if (last) {
      keys.erase(keys.upper_bound(*last), keys.end());
      keys.insert(*last);
    }
    keys.erase(kNoGroupKey);
    if (keys.empty() && last) page_.next = last;
    candidates_ = std::move(keys);
    has_all_candidates_ = !last;
    return Progress::more;
  }

  Progress add_counted(Queue& queue, Groups& groups) {
    const GroupKey key = *candidates_.begin();
    const GroupRule& rule = queue.settings().groups;
    ListedGroup group = count_.result(groups.turns().outstanding().count(key), rule.concurrency());
    if (const auto& sample = count_.sample();
        sample && query_.state.value_or(group.state) == group.state) {
      if (!groups.index().list(Part::ready).holds(*sample)) {
        count_ = {};
        return Progress::more;
      }
      const auto message = read_head(queue.store(), *sample, IfCold::defer);
      if (!message) return Progress::waiting;
      std::string digits;
      group.key = rule.by->key_in(*message, message->parsed(), digits);
      bytes_ += group.key.size();
      page_.items.push_back(std::move(group));
    }
    ++examined_;
    count_ = {};
    page_.next = key;
    candidates_.erase(key);
    return Progress::more;
  }

  Broker& broker_;
  ObjectId queue_id_;
  GroupQuery query_;
  std::function<void(GroupPage)> done_;
  ObjectId grouping_{};
  GroupPage page_;  ///< Its `next` is the last key that has been dealt with.
  KeySearch search_;
  std::set<GroupKey> candidates_;
  bool has_all_candidates_ = false;
  GroupCount count_;  ///< Of the first candidate.
  std::size_t examined_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace

void list_groups(Queue& queue, const GroupQuery& query, std::function<void(GroupPage)> done) {
  queue.broker().scheduler().start(Stage::background, queue.vhost().id(),
                                   GroupListing(queue, query, std::move(done)));
}

}  // namespace waybill::broker
