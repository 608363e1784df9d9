// Counting and tracing messages, and cancelling, replaying and discarding them.

#include <algorithm>

#include "admin/call.h"
#include "admin/encoding.h"
#include "admin/listing.h"
#include "broker/inspect.h"
#include "broker/queues/error_texts.h"

namespace waybill::admin {
namespace {

using access::Access;
using broker::Action;

constexpr std::size_t kIdsPerAct = 10'000;
constexpr std::int64_t kDueBucketsMax = 1000;

broker::Holder& writable_holder(const Call& call) {
  call.require(Access::write);
  return call.readable_holder();
}

http::Response count_due(const Call& call) {
  const json::object parameters = query_of(call.request);
  const Fields query(parameters);
  const std::chrono::milliseconds step(
      query.integer("step", 1, broker::kLongestDelay / std::chrono::milliseconds(1), 60'000));
  const std::int64_t buckets = query.integer("buckets", 1, kDueBucketsMax, 60);
  json::object answer{{"step", step.count()}};
  call.core.look([&] {
    broker::Holder& holder = call.readable_holder();
    const WallTime from = call.broker().now() - call.broker().now().time_since_epoch() % step;
    std::vector<WallTime> bounds;
    for (std::int64_t bucket = 1; bucket <= buckets; ++bucket) {
      bounds.push_back(from + bucket * step);
    }
    bounds.push_back(kNever);
    const std::vector<std::uint64_t> counts = broker::due_histogram(holder, bounds);
    call.broker().meter().add(cost::kRow * std::min<Work>(holder.scheduled().tally().count,
                                                          store::List::kExactHistogramMax));
    answer["from"] = epoch_ms(from);
    answer["counts"] = json::array(counts.begin(), counts.begin() + buckets);
    answer["later"] = counts.at(buckets);
    answer["approximate"] = holder.scheduled().tally().count > store::List::kExactHistogramMax;
  });
  return json_response(answer);
}

http::Response cancel_scheduled(const Call& call) {
  bool cancelled = false;
  call.core.change([&] { cancelled = writable_holder(call).scheduled().cancel(call["key"]); },
                   Core::Change::frees_space);
  if (!cancelled) {
    throw not_found();
  }
  return no_content();
}

/// Empty for all. What cannot be an id is left out.
std::optional<std::vector<broker::MessageId>> chosen_ids(const json::object& body,
                                                         std::uint64_t& malformed) {
  if (!body.contains("ids")) {
    return std::nullopt;
  }
  if (!body.at("ids").is_array()) {
    throw bad_request("'ids' must be a list");
  }
  std::vector<broker::MessageId> ids;
  for (const json::value& id : body.at("ids").get_array()) {
    if (const auto number = whole_number(id); number > 0) {
      ids.push_back(static_cast<broker::MessageId>(*number));
    } else {
      ++malformed;
    }
  }
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  return ids;
}

/// Adds what came of it to `acted`.
void act_in_core(const Call& call, Action action, std::optional<std::vector<broker::MessageId>> ids,
                 broker::Acted& acted) {
  const auto may_write_to = [&call](std::string_view queue) {
    return call.may(Access::write, broker::Kind::queue, queue);
  };
  const auto start = [&](const Core::Done& done) {
    broker::act(writable_holder(call), action, std::move(ids), may_write_to,
                [&acted, done](const broker::Acted& outcome) {
                  acted.count += outcome.count;
                  for (const auto& [skip, count] : outcome.skipped) acted.skipped[skip] += count;
                  done();
                });
  };
  call.core.await_change(
      start, action == Action::discard ? Core::Change::frees_space : Core::Change::ordinary);
}

template <Action action>
http::Response act_on_messages(const Call& call) {
  // A choice that is made in the wrong place must not turn into all messages.
  if (const json::object parameters = query_of(call.request); !parameters.empty()) {
    throw bad_request("unknown parameter '{}'; the body chooses the messages",
                      std::string_view(parameters.begin()->key()));
  }
  std::uint64_t malformed = 0;
  auto ids = chosen_ids(call.body_with_only({"ids"}), malformed);
  broker::Acted acted;
  if (!ids) act_in_core(call, action, std::nullopt, acted);
  // The core goes over the ids that it is given in one step.
  for (std::size_t at = 0; ids && (at == 0 || at < ids->size()); at += kIdsPerAct) {
    const auto some = std::span(*ids).subspan(at, std::min(kIdsPerAct, ids->size() - at));
    act_in_core(call, action, std::vector(some.begin(), some.end()), acted);
  }
  if (malformed > 0) {
    acted.skipped[broker::Skip::unknown] += malformed;
  }
  json::object skipped;
  for (const auto& [reason, count] : acted.skipped) {
    skipped[name_of(reason)] = count;
  }
  return json_response(json::object{{"count", acted.count}, {"skipped", std::move(skipped)}});
}

http::Response show_trace(const Call& call) {
  json::array events;
  call.core.look([&] {
    for (const broker::TraceEvent& event : read_trace(call.vhost(), call["message_id"])) {
      // Once a queue is gone, nothing tells who might have read it.
      if (event.holder != nullptr
              ? !call.may(Access::read, event.holder->kind(), event.holder->name())
              : !call.has(Role::administrator)) {
        continue;
      }
      json::object item{
          {"at", epoch_ms(event.at)}, {"event", name_of(event.event)}, {"queue", nullptr}};
      if (event.holder != nullptr) {
        item[name_of(event.holder->kind())] = as_text(event.holder->name());
      }
      if (event.id != broker::MessageId{}) {
        item["id"] = raw(event.id);
      }
      if (event.due) {
        item["due_at"] = due_ms(*event.due);
      }
      if (event.delivery_count != 0) {
        item["delivery_count"] = event.delivery_count;
      }
      if (event.reason != broker::Reason::none) {
        item["reason"] = name_of(event.reason);
      }
      if (const std::string error = broker::error_of(event, call["message_id"]); !error.empty()) {
        item["error"] = as_text(error);
      }
      events.push_back(std::move(item));
    }
  });
  if (events.empty()) {
    throw not_found();
  }
  return json_response(json::object{{"events", std::move(events)}});
}

http::Response purge_queue(const Call& call) {
  broker::OwedMoves owed;
  const auto purge = [&] {
    broker::Queue& queue = call.consumable_queue();
    if (!owed.are_made(queue)) return broker::Progress::waiting;
    queue.purge();
    return broker::Progress::done;
  };
  call.core.change_in_slices(purge, Core::Change::frees_space);
  return no_content();
}

}  // namespace

Endpoints message_endpoints() {
  using enum Role;
  const auto replay = act_on_messages<Action::replay>;
  const auto discard = act_on_messages<Action::discard>;
  return {
      {"GET", "queues/{vhost}/{queue}/due", management, count_due},
      {"DELETE", "queues/{vhost}/{queue}/scheduled/{key}", management, cancel_scheduled},
      {"POST", "queues/{vhost}/{queue}/parked/replay", management, replay},
      {"POST", "queues/{vhost}/{queue}/parked/discard", management, discard},
      {"POST", "queues/{vhost}/{queue}/dead-letters/replay", management,
       act_on_messages<Action::replay_dead_letters>},
      {"DELETE", "queues/{vhost}/{queue}/contents", management, purge_queue},
      {"GET", "exchanges/{vhost}/{exchange}/due", management, count_due},
      {"DELETE", "exchanges/{vhost}/{exchange}/scheduled/{key}", management, cancel_scheduled},
      {"POST", "exchanges/{vhost}/{exchange}/parked/replay", management, replay},
      {"POST", "exchanges/{vhost}/{exchange}/parked/discard", management, discard},
      {"GET", "trace/{vhost}/{message_id}", management, show_trace},
  };
}

}  // namespace waybill::admin
