// Counting and tracing messages, and cancelling and purging them.

#include <algorithm>

#include "admin/call.h"
#include "admin/encoding.h"
#include "admin/listing.h"
#include "admin/writer.h"
#include "broker/history/copies.h"
#include "broker/inspection/summary.h"
#include "broker/queues/error_texts.h"
#include "broker/streams/request.h"
#include "session/rights.h"

namespace waybill::admin {
namespace {

using access::Access;

constexpr std::int64_t kDueBucketsMax = 1000;
constexpr std::size_t kSummaryBytesMax = 4U << 20U;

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
    std::vector<std::int64_t> bounds;
    for (std::int64_t bucket = 1; bucket <= buckets; ++bucket) {
      bounds.push_back(ticks(from + bucket * step));
    }
    bounds.push_back(ticks(kNever));
    const std::vector<std::uint64_t> counts = holder.scheduled().histogram(bounds);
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
  const auto cancel = [&] {
    call.require(Access::write);
    cancelled = call.readable_holder().scheduled().cancel(call["key"]);
  };
  call.core.change(cancel, Core::Change::frees_space);
  if (!cancelled) {
    throw not_found();
  }
  return no_content();
}

/// A JSON list that is written as the client reads.
template <typename Item>
Writer list_of(std::vector<Item> items, json::object (*describe)(const Item&)) {
  return json_list([items = std::make_shared<const std::vector<Item>>(std::move(items)), describe,
                    at = std::size_t{0}]() mutable {
    return at < items->size() ? json_object(describe((*items)[at++]), {}) : nullptr;
  });
}

json::object describe_count(const broker::ParkedCount& counted) {
  json::object item{
      {"reason", name_of(counted.reason)}, {"error", nullptr}, {"count", counted.count}};
  if (counted.error) item["error"] = as_text(*counted.error);
  if (counted.other) item["other"] = true;
  return item;
}

http::Response summarise_parked(const Call& call) {
  if (!call.request.query.empty()) {
    throw bad_request("unknown parameter '{}'", call.request.query.front().first);
  }
  // With little memory to be had, fewer errors get a count of their own.
  std::size_t bytes = kSummaryBytesMax;
  for (; !call.memory.try_grow(bytes); bytes /= 2) {
    if (bytes < http::Reservation::kAssuredBytes / 2) throw call.memory.refusal(bytes);
  }
  std::vector<broker::ParkedCount> counts;
  call.core.await([&](const Core::Done& done) {
    broker::summarise_parked(call.readable_holder(), bytes, [&counts, done](auto found) {
      counts = std::move(found);
      done();
    });
  });
  std::ranges::sort(counts, [](const auto& left, const auto& right) {
    return std::tie(right.count, left.reason, left.error) <
           std::tie(left.count, right.reason, right.error);
  });
  return written_response(json_object({}, {{"items", list_of(std::move(counts), describe_count)}}));
}

/// A traced copy, in a form that outlasts the work on the core.
struct ShownCopy {
  broker::Kind kind{};
  std::string name;
  broker::MessageId id{};
  std::string_view state;
};

json::object describe_copy(const ShownCopy& copy) {
  return {{name_of(copy.kind), as_text(copy.name)}, {"id", raw(copy.id)}, {"state", copy.state}};
}

/// Once a queue is gone, nothing tells who might have read it.
bool may_trace(const Call& call, const broker::Holder* holder) {
  if (holder == nullptr) return call.has(Role::administrator);
  return session::Rights(holder->vhost(), call.user.identity())
      .check(Access::read, holder->kind(), holder->name())
      .has_value();
}

std::vector<ShownCopy> readable_copies(const Call& call) {
  std::vector<ShownCopy> shown;
  const broker::Holder* last = nullptr;
  bool may_read = false;
  for (const auto& [holder, id, state] : find_copies(call.vhost(), call["message_id"])) {
    if (std::exchange(last, holder) != holder) {
      may_read = may_trace(call, holder);
    }
    if (!may_read) continue;
    const std::size_t bytes = (2 * sizeof(ShownCopy)) + holder->name().size();
    if (!call.memory.try_grow(bytes)) throw call.memory.refusal(bytes);
    shown.push_back({holder->kind(), holder->name(), id, state});
  }
  return shown;
}

http::Response show_trace(const Call& call) {
  json::array events;
  std::vector<ShownCopy> copies;
  call.core.look([&] {
    copies = readable_copies(call);
    for (const broker::TraceEvent& event : read_trace(call.vhost(), call["message_id"])) {
      if (!may_trace(call, event.holder)) continue;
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
  if (events.empty() && copies.empty()) {
    throw not_found();
  }
  return written_response(json_object({{"events", std::move(events)}},
                                      {{"copies", list_of(std::move(copies), describe_copy)}}));
}

http::Response list_vhosts_with_trace(const Call& call) {
  const auto step = [&call](const broker::Vhost& vhost, const Visit<Item>& visit) {
    const auto is_shown = [&call](const auto& one) { return may_trace(call, one.holder); };
    call.broker().meter().add(cost::kObject);
    if (std::ranges::any_of(find_copies(vhost, call["message_id"]), is_shown) ||
        std::ranges::any_of(read_trace(vhost, call["message_id"]), is_shown)) {
      visit(vhost_item(vhost));
    }
    return false;
  };
  return list_response(call, in_vhosts<Item>(call, Reach::seen, step));
}

http::Response purge_queue(const Call& call) {
  broker::OwedMoves owed;
  const auto purge = [&] {
    broker::Queue& queue = call.consumable_queue();
    or_refuse(check_not_stream(queue, "queue.purge"));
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
  return {
      {"GET", "queues/{vhost}/{queue}/due", management, count_due},
      {"DELETE", "queues/{vhost}/{queue}/scheduled/{key}", management, cancel_scheduled},
      {"GET", "queues/{vhost}/{queue}/parked/summary", management, summarise_parked},
      {"DELETE", "queues/{vhost}/{queue}/contents", management, purge_queue},
      {"GET", "exchanges/{vhost}/{exchange}/due", management, count_due},
      {"DELETE", "exchanges/{vhost}/{exchange}/scheduled/{key}", management, cancel_scheduled},
      {"GET", "exchanges/{vhost}/{exchange}/parked/summary", management, summarise_parked},
      {"GET", "trace/{message_id}", management, list_vhosts_with_trace},
      {"GET", "trace/{vhost}/{message_id}", management, show_trace},
  };
}

}  // namespace waybill::admin
