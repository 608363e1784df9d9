// Looking at messages, and cancelling, replaying and discarding them.

#include <algorithm>

#include "admin/amqp_json.h"
#include "admin/call.h"
#include "admin/encoding.h"
#include "admin/listing.h"
#include "admin/objects.h"
#include "broker/inspect.h"

namespace waybill::admin {
namespace {

using access::Access;
using broker::Action;

constexpr std::int64_t peek_limit_default = 100;
constexpr std::int64_t peek_limit_max = 10'000;
constexpr std::int64_t due_buckets_max = 1000;

/// Rounded up, since a message never fires before the time that is shown.
std::int64_t due_ms(WallTime due) { return epoch_ms(due + std::chrono::microseconds(999)); }

json::object describe_peeked(const broker::Peeked& message) {
  json::object item = to_json(message, false);
  item["id"] = raw(message.id);
  const auto message_id = amqp::view_properties(message.properties).message_id;
  item["message_id"] = message_id ? json::string(as_text(*message_id)) : json::value();
  if (message.due_at) {
    item["due_at"] = due_ms(*message.due_at);
  }
  if (message.parked_at) {
    item["parked_at"] = epoch_ms(*message.parked_at);
  }
  if (message.schedule_key) {
    item["schedule_key"] = as_text(*message.schedule_key);
  }
  if (message.delivery_count) {
    item["delivery_count"] = *message.delivery_count;
  }
  if (message.reason != broker::Reason::none) {
    item["reason"] = name_of(message.reason);
  }
  return item;
}

broker::Holder& readable_holder(const Call& call) {
  call.require(Access::read, call.kind(), call.name());
  return call.holder();
}

broker::Holder& writable_holder(const Call& call) {
  call.require(Access::write, call.kind(), call.name());
  return readable_holder(call);
}

http::Response peek_messages(const Call& call) {
  const json::object parameters = query_of(call.request);
  const Fields query(parameters);
  const auto state =
      static_cast<broker::State>(query.choice("state", {"ready", "scheduled", "parked"}));
  const auto limit =
      std::min(query.integer("limit", 1, INT64_MAX, peek_limit_default), peek_limit_max);
  const auto truncate = query.integer("truncate", 0, INT64_MAX, INT64_MAX);
  const auto after = broker::Cursor::parse(query.text("after", broker::Cursor().text()));
  if (!after) {
    throw bad_request("'after' must be the 'next' of an earlier page");
  }
  broker::PeekPage page;
  call.core.await([&](const Core::Done& done) {
    broker::peek(readable_holder(call), state, *after,
                 {static_cast<std::size_t>(limit), static_cast<std::size_t>(truncate)},
                 [&page, done](broker::PeekPage found) {
                   page = std::move(found);
                   done();
                 });
  });
  json::object answer{{"next", page.next ? json::string(page.next->text()) : json::value()}};
  json::array& items = answer["items"].emplace_array();
  for (const broker::Peeked& message : page.items) {
    items.push_back(describe_peeked(message));
  }
  return json_response(std::move(answer));
}

http::Response count_due(const Call& call) {
  const json::object parameters = query_of(call.request);
  const Fields query(parameters);
  const std::chrono::milliseconds step(
      query.integer("step", 1, broker::kLongestDelay / std::chrono::milliseconds(1), 60'000));
  const std::int64_t buckets = query.integer("buckets", 1, due_buckets_max, 60);
  json::object answer{{"step", step.count()}};
  call.core.look([&] {
    broker::Holder& holder = readable_holder(call);
    const WallTime from = call.broker().now() - call.broker().now().time_since_epoch() % step;
    std::vector<WallTime> bounds;
    for (std::int64_t bucket = 1; bucket <= buckets; ++bucket) {
      bounds.push_back(from + bucket * step);
    }
    bounds.push_back(kNever);
    const std::vector<std::uint64_t> counts = broker::due_histogram(holder, bounds);
    answer["from"] = epoch_ms(from);
    answer["counts"] = json::array(counts.begin(), counts.begin() + buckets);
    answer["later"] = counts.at(buckets);
    answer["approximate"] = holder.scheduled().tally().count > store::List::kExactHistogramMax;
  });
  return json_response(answer);
}

http::Response cancel_scheduled(const Call& call) {
  bool cancelled = false;
  call.core.change([&] { cancelled = writable_holder(call).scheduled().cancel(call["key"]); });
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
  return ids;
}

template <Action action>
http::Response act_on_messages(const Call& call) {
  const auto may_write_to = [&call](std::string_view queue) {
    return call.may(Access::write, queue);
  };
  // A choice that is made in the wrong place must not turn into all messages.
  if (const json::object parameters = query_of(call.request); !parameters.empty()) {
    throw bad_request("unknown parameter '{}'; the body chooses the messages",
                      std::string_view(parameters.begin()->key()));
  }
  std::uint64_t malformed = 0;
  auto ids = chosen_ids(call.body_with_only({"ids"}), malformed);
  broker::Acted acted;
  call.core.await_change([&](const Core::Done& done) {
    broker::act(writable_holder(call), action, std::move(ids), may_write_to,
                [&acted, done](const broker::Acted& outcome) {
                  acted = outcome;
                  done();
                });
  });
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
      if (event.holder != nullptr ? !call.may(Access::read, event.holder->name())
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
      events.push_back(std::move(item));
    }
  });
  if (events.empty()) {
    throw not_found();
  }
  return json_response(json::object{{"events", std::move(events)}});
}

http::Response purge_queue(const Call& call) {
  call.core.change([&] {
    call.require(Access::read, broker::Kind::queue, call.name());
    call.shared_queue().purge();
  });
  return no_content();
}

}  // namespace

Routes message_routes() {
  using enum Role;
  const auto replay = act_on_messages<Action::replay>;
  const auto discard = act_on_messages<Action::discard>;
  return {
      {"GET", "queues/{vhost}/{queue}/messages", management, peek_messages},
      {"GET", "queues/{vhost}/{queue}/due", management, count_due},
      {"DELETE", "queues/{vhost}/{queue}/scheduled/{key}", management, cancel_scheduled},
      {"POST", "queues/{vhost}/{queue}/parked/replay", management, replay},
      {"POST", "queues/{vhost}/{queue}/parked/discard", management, discard},
      {"POST", "queues/{vhost}/{queue}/dead-letters/replay", management,
       act_on_messages<Action::replay_dead_letters>},
      {"DELETE", "queues/{vhost}/{queue}/contents", management, purge_queue},
      {"GET", "exchanges/{vhost}/{exchange}/messages", management, peek_messages},
      {"GET", "exchanges/{vhost}/{exchange}/due", management, count_due},
      {"DELETE", "exchanges/{vhost}/{exchange}/scheduled/{key}", management, cancel_scheduled},
      {"POST", "exchanges/{vhost}/{exchange}/parked/replay", management, replay},
      {"POST", "exchanges/{vhost}/{exchange}/parked/discard", management, discard},
      {"GET", "trace/{vhost}/{message_id}", management, show_trace},
  };
}

}  // namespace waybill::admin
