// Listing, declaring and deleting queues and exchanges.

#include <algorithm>

#include "admin/amqp_json.h"
#include "admin/call.h"
#include "admin/clients.h"
#include "admin/figures.h"
#include "admin/listing.h"
#include "admin/objects.h"
#include "admin/rates.h"
#include "session/topology.h"

namespace waybill::admin {
namespace {

constexpr auto kFiguresWaitMax = std::chrono::seconds(1);
constexpr auto kFiguresRetryAfter = std::chrono::milliseconds(10);

json::value text_or_null(std::string_view text) {
  return text.empty() ? json::value() : json::string(text);
}

json::object describe_holder(const Call& call, const Snapshot& holder, const Sampled& sampled) {
  json::object object = to_json(holder.kind, holder.vhost, holder.declaration);
  object.reserve(30);
  object["policy"] = text_or_null(holder.policy);
  object["operator_policy"] = text_or_null(holder.operator_policy);
  object["effective_policy_definition"] = to_json(amqp::Table(holder.policy_definition));
  object["message_stats"] = message_stats(holder.kind, holder.rated, sampled.rates);
  if (holder.kind == broker::Kind::exchange) {
    if (holder.delayed) {
      object["messages_scheduled"] = holder.backlog.scheduled;
      object["messages_parked"] = holder.backlog.parked;
    }
    return object;
  }
  object["exclusive"] = holder.declaration.exclusive_to != 0;
  object["node"] = call.node.name;
  object["state"] = name_of(holder.state);
  if (holder.state == broker::QueueState::paused && holder.paused_until != kNever) {
    object["paused_until"] = due_ms(holder.paused_until);
  }
  for (const BacklogMember& member : kBacklogMembers) {
    if (!member.is_only_metric) object[member.name] = holder.backlog.*member.count;
  }
  add_depths(object, holder.rated, sampled.lengths);
  const std::optional<WallTime>& oldest = holder.oldest_ready.since;
  object["oldest_ready_at"] = oldest ? json::value(epoch_ms(*oldest)) : json::value();
  if (holder.offsets) {
    object["first_offset"] = holder.offsets->first;
    object["next_offset"] = holder.offsets->second;
  }
  if (holder.counts_deliveries) {
    object["delivery_limit"] =
        holder.delivery_limit ? json::value(*holder.delivery_limit) : "unlimited";
  }
  return object;
}

ItemCopy copy_holder(const Call& call, const SampleQuery& query, const broker::Holder& holder) {
  Snapshot snapshot(holder);
  const broker::Sampler& sampler = call.broker().sampler();
  broker::History history = query.any() ? sampler.history_of(holder) : broker::History();
  const std::size_t bytes = snapshot.bytes() + sizeof(history) + history.changes.bytes();
  return {bytes, [&call, query, snapshot = std::move(snapshot), history = std::move(history),
                  period = SampledPeriod::until(call.broker(), sampler.second())] {
            Sampled sampled(query, period);
            sampled.add(history);
            return describe_holder(call, snapshot, sampled);
          }};
}

/// One queue is worth a short wait for what its figures need from the disk. The core goes on.
bool waits_for_disk(const broker::Holder& holder, std::chrono::steady_clock::time_point asked_at) {
  if (holder.kind() != broker::Kind::queue ||
      std::chrono::steady_clock::now() - asked_at > kFiguresWaitMax ||
      !broker::oldest_ready(static_cast<const broker::Queue&>(holder)).deferred) {
    return false;
  }
  holder.broker().scheduler().ask_for_turn_by(holder.broker().now() + kFiguresRetryAfter);
  return true;
}

std::optional<std::uint64_t> backlog_count(const broker::Holder& holder, std::string_view name) {
  const auto* member = std::ranges::find(kBacklogMembers, name, &BacklogMember::name);
  if (member == kBacklogMembers.end()) return std::nullopt;
  Backlog backlog;
  backlog.add(holder);
  holder.broker().meter().add(3 * cost::kLookUp);
  return backlog.*member->count;
}

http::Response list_holders(const Call& call) {
  const auto describe = [&call, query = SampleQuery::of(call)](const broker::Holder& holder) {
    return Item{holder.name(), [&] { return copy_holder(call, query, holder); },
                [&](std::string_view name) { return backlog_count(holder, name); }};
  };
  return list_response(call, listing_of(holders_of(call, Reach::seen, call.kind()), describe));
}

http::Response show_holder(const Call& call) {
  ItemCopy copy;
  const SampleQuery query = SampleQuery::of(call);
  call.core.look_in_slices([&, asked_at = std::chrono::steady_clock::now()] {
    if (waits_for_disk(call.holder(), asked_at)) return broker::Progress::waiting;
    copy = copy_holder(call, query, call.holder());
    return broker::Progress::done;
  });
  json::object object = copy.render();
  const Fields figures(object);
  const bool consumed = figures.integer("consumers", 0, INT64_MAX, 0) > 0;
  if (call.kind() == broker::Kind::queue) object["consumer_details"] = json::array();
  object = with_columns(call.request, std::move(object));
  if (!consumed || object.erase("consumer_details") == 0) return json_response(object);
  return written_response(
      json_object(object, {{"consumer_details", whole_list(call, consumer_listing(call))}}));
}

http::Response declare_holder(const Call& call) {
  const broker::Kind kind = call.kind();
  const json::object body = call.body();
  const broker::Declaration declaration =
      declaration_from(kind, call.name(), Fields(body), Durable::if_asked);
  bool is_new = false;
  call.core.change([&] {
    is_new = find_holder(call.vhost(), kind, declaration.name) == nullptr;
    session::Session caller = call.open_session();
    session::Topology topology(caller);
    if (kind == broker::Kind::queue) {
      or_refuse(topology.declare_queue(declaration, false));
    } else {
      or_refuse(topology.declare_exchange(declaration));
    }
  });
  return stored(is_new);
}

http::Response delete_holder(const Call& call) {
  const json::object parameters = query_of(call.request);
  const Fields query(parameters);
  broker::OwedMoves owed;
  const auto remove = [&] {
    const bool existed = find_holder(call.vhost(), call.kind(), call.name()) != nullptr;
    session::Session caller = call.open_session();
    session::Topology topology(caller);
    if (call.kind() == broker::Kind::queue) {
      if (existed && !owed.are_made(*call.vhost().find_queue(call.name()))) {
        return broker::Progress::waiting;
      }
      or_refuse(
          topology.delete_queue(call.name(), query.flag("if-unused"), query.flag("if-empty")));
    } else {
      or_refuse(topology.delete_exchange(call.name(), query.flag("if-unused")));
    }
    if (!existed) throw not_found();
    return broker::Progress::done;
  };
  call.core.change_in_slices(remove, Core::Change::frees_space);
  return no_content();
}

}  // namespace

Endpoints holder_endpoints() {
  using enum Role;
  return {
      {"GET", "queues", management, list_holders},
      {"GET", "queues/detailed", management, list_holders},
      {"GET", "queues/{vhost}", management, list_holders},
      {"GET", "queues/{vhost}/{queue}", management, show_holder},
      {"PUT", "queues/{vhost}/{queue}", management, declare_holder},
      {"DELETE", "queues/{vhost}/{queue}", management, delete_holder},
      {"GET", "exchanges", management, list_holders},
      {"GET", "exchanges/{vhost}", management, list_holders},
      {"GET", "exchanges/{vhost}/{exchange}", management, show_holder},
      {"PUT", "exchanges/{vhost}/{exchange}", management, declare_holder},
      {"DELETE", "exchanges/{vhost}/{exchange}", management, delete_holder},
  };
}

}  // namespace waybill::admin
