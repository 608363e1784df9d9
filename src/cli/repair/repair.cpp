#include "cli/repair/repair.h"

#include <fmt/core.h>

#include <algorithm>

#include "broker/broker.h"
#include "broker/definitions.h"
#include "broker/groups/groups.h"
#include "broker/queues/error_texts.h"
#include "cli/repair/inline_workers.h"
#include "cli/repair/survey.h"

namespace waybill::repair {
namespace {

using broker::Area;
using broker::Definitions;
using broker::Queue;
using store::Row;

/// Messages whose old ids and new ids are both consecutive.
struct Renumbered {
  store::MessageId first_new{};
  std::uint64_t count = 0;
};

/// Fills a new store. A broker takes note of each message, which makes its entries and its
/// keys again, but it never runs, so nothing is released or expires here.
class Rebuilder {
 public:
  Rebuilder(store::Disk& disk, const store::Options& options, const store::Catalog& catalog,
            WallTime now)
      : store_(disk, workers_, options),
        broker_(defined(store_, catalog), {.seed = options.log_id}, now) {}

  void add(std::span<const Survey::Copy> copies, const Survey::Message& message) {
    std::vector<store::Copy> places;
    for (const Survey::Copy& copy : copies) places.push_back(place_for(copy.target));
    store::Offset& body_at = bodies_[message.body_at];
    const auto added =
        store_.add(places, true, message.head.size(),
                   {static_cast<std::uint32_t>(message.body.size()), message.body, body_at});
    message.head.copy(added.head, message.head.size());
    if (message.body_at != store::Offset{}) body_at = added.first.body;

    auto decoded =
        broker::Message::decode({store::Content::State::sound, message.head}, added.first);
    if (decoded.notes.first_id != store::MessageId{}) {
      // Every id is new, and a message that has come back must stay ahead of its group.
      decoded.notes.first_id = broker::recurs(added.first) ? store::MessageId{} : store::kFirstId;
      decoded.encode_head(added.head);
    }
    Row row = added.first;
    for (std::size_t at = 0; at < places.size(); ++at, ++row.id) {
      row.list = places[at].list->id();
      row.rank = places[at].rank;
      row.stamp = places[at].stamp;
      if (copies[at].attempts) store_.set_attempts(row, *copies[at].attempts);
      announce(row, decoded);
      note_new_id(copies[at].id, row.id);
    }
    if (store_.congestion().exceeds(1)) write_out();
  }

  /// For the error of a message that was requeued, which comes after that message. Those of traces
  /// are left out, since they can only be found by a key.
  void add_error(const store::Target& target, std::string_view error) {
    auto* queue = dynamic_cast<Queue*>(broker_.registry().find(broker::owner_of(target.list)));
    const auto id = new_id_of(static_cast<store::MessageId>(-target.stamp));
    if (queue == nullptr || target.stamp > 0 || !id) return;
    queue->error_texts().set_for(Row{.id = *id}, broker::FailureNote::decode(error));
    if (store_.congestion().exceeds(1)) write_out();
  }

  void add_key(const Row& row) {
    store_.keys().put(store::TimedKey::from_row(row), true);
    if (store_.congestion().exceeds(1)) write_out();
  }

  /// It is not a clean stop, since any message may have been delivered before.
  void finish() {
    // The users are lost as well, so the first one has to be made again.
    if (broker_.is_new()) Definitions::mark_set_up(store_, false);
    write_out();
  }

 private:
  static store::Store& defined(store::Store& store, const store::Catalog& catalog) {
    for (const auto& [name, value] : catalog) store.define(name, value);
    return store;
  }

  void note_new_id(store::MessageId old_id, store::MessageId new_id) {
    if (new_id_of(old_id - 1) == new_id - 1) {
      ++renumbered_.rbegin()->second.count;
    } else {
      renumbered_[old_id] = {new_id, 1};
    }
  }
  /// Empty unless the message has been added.
  [[nodiscard]] std::optional<store::MessageId> new_id_of(store::MessageId old_id) const {
    const auto after = renumbered_.upper_bound(old_id);
    if (after == renumbered_.begin()) return std::nullopt;
    const auto& [first, stretch] = *std::prev(after);
    if (old_id - first >= stretch.count) return std::nullopt;
    return stretch.first_new + (old_id - first);
  }

  store::Copy place_for(const store::Target& target) {
    broker::Holder* holder = broker_.registry().find(broker::owner_of(target.list));
    const Area area = broker::area_of(target.list);
    if (holder == nullptr) {
      return {orphanage(broker::owner_of(target.list)).lanes().front(), 0, ticks(broker_.now())};
    }
    if (area == Area::scheduled) return {&holder->scheduled().list(), target.rank, target.stamp};
    if (area == Area::recurring) return {&holder->scheduled().recurring_list(), target.rank};
    if (area == Area::parked) return {&holder->parked().list(), target.rank, target.stamp};
    return {&store_.list(target.list), target.rank, target.stamp};
  }

  Queue& orphanage(broker::ObjectId owner) {
    broker::Vhost* vhost = broker_.find_vhost(kOrphanVhost);
    if (vhost == nullptr) {
      vhost = &broker_.put_vhost(kOrphanVhost, {"Messages whose queue or exchange was lost"});
    }
    return **vhost->declare_queue(
        {.name = fmt::format("lost-{:012x}", raw(owner)), .durable = true});
  }

  void announce(const Row& row, const broker::Message& message) {
    const amqp::Properties properties = message.parsed();
    broker::Holder& holder = *broker_.registry().find(broker::owner_of(row.list));
    auto* queue = dynamic_cast<Queue*>(&holder);
    const Area area = broker::area_of(row.list);
    if (area == Area::recurring) {
      holder.scheduled().add_key(row, properties);
    } else if (area == Area::scheduled) {
      holder.scheduled().add_key(row, properties);
      if (queue && queue->settings().dedupes_by_presence()) mark_present(*queue, properties, row);
    } else if (area == Area::parked) {
      note_copy(holder, properties, row);
    } else if (area >= Area::ready && holder.vhost().name() != kOrphanVhost) {
      queue->on_ready(row, message, properties);
    }
    if (queue && queue->groups() && !is_lane(area))
      queue->groups()->on_added(row, message, properties);
  }

  void write_out() {
    do {
      (void)store_.request_sync();
      (void)store_.end_turn(broker_.now());
    } while (workers_.finish_one());
  }

  InlineWorkers workers_;
  store::Store store_;
  broker::Broker broker_;
  std::map<store::Offset, store::Offset> bodies_;      ///< Where those that are kept apart are now.
  std::map<store::MessageId, Renumbered> renumbered_;  ///< By the first old id.
};

Report survey(store::Disk& from, store::Disk* into, const store::Options& options, WallTime now) {
  Report report;
  Survey survey(from, report);
  const Definitions::Remainder left = Definitions::keep_consistent(survey.catalog);
  const auto& labels = left.labels;
  if (left.dependants_lost > 0) {
    report.losses.push_back(
        fmt::format("{} declarations that depend on lost ones", left.dependants_lost));
  }

  std::optional<Rebuilder> out;
  if (into != nullptr) out.emplace(*into, options, survey.catalog, now);
  const auto lost =
      survey.find_messages(left.deleted, [&](auto copies, const Survey::Message& message) {
        if (broker::area_of(copies.front().target.list) == Area::errors) {
          if (out) out->add_error(copies.front().target, message.head);
          return;
        }
        report.messages += copies.size();
        for (const Survey::Copy& copy : copies) {
          report.orphans += labels.contains(broker::owner_of(copy.target.list)) ? 0 : 1;
        }
        if (out) out->add(copies, message);
      });
  survey.find_timed_keys(now, [&](const Row& row) {
    if (out) out->add_key(row);
  });
  if (out) out->finish();

  std::map<std::string, std::uint64_t> by_owner;
  for (const auto& [list, count] : lost) {
    if (broker::area_of(list) == Area::errors) continue;
    const auto label = labels.find(broker::owner_of(list));
    by_owner[label != labels.end() ? label->second : "queues that are not known"] += count;
  }
  for (const auto& [owner, count] : by_owner) {
    report.losses.push_back(fmt::format("{} message{} of {}", count, count == 1 ? "" : "s", owner));
  }
  return report;
}

}  // namespace

Report examine(store::Disk& from, WallTime now) { return survey(from, nullptr, {}, now); }

Report salvage(store::Disk& from, store::Disk& into, const store::Options& options, WallTime now) {
  return survey(from, &into, options, now);
}

}  // namespace waybill::repair
