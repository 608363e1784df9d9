#include "admin/holder_json.h"

#include <array>

#include "admin/amqp_json.h"
#include "admin/encoding.h"
#include "admin/figures.h"
#include "admin/objects.h"
#include "broker/ignored_arguments.h"
#include "broker/routing/dead_ends.h"

namespace waybill::admin {
namespace {

json::value text_or_null(std::string_view text) {
  return text.empty() ? json::value() : json::string(text);
}

json::object describe_holder(const Call& call, const Snapshot& holder, const Sampled& sampled) {
  json::object object = to_json(holder.kind, holder.vhost, holder.declaration);
  object.reserve(30);
  object["policy"] = text_or_null(holder.policy);
  object["operator_policy"] = text_or_null(holder.operator_policy);
  object["effective_policy_definition"] = to_json(amqp::Table(broker::merge_policies(
      amqp::Table(holder.policy_definition), amqp::Table(holder.operator_definition))));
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
  if (holder.requeue_loop) object["requeue_loop"] = to_json(*holder.requeue_loop);
  if (holder.counts_deliveries) {
    object["delivery_limit"] =
        holder.delivery_limit ? json::value(*holder.delivery_limit) : "unlimited";
  }
  return object;
}

json::array describe_settings(const Snapshot& holder) {
  constexpr std::array kSources{"argument", "policy", "operator_policy"};
  constexpr std::array kEffects{"in_force", "overruled", "none"};
  json::array settings;
  const auto is_ignored = [&holder](std::string_view argument) {
    return is_ignored_by(holder.kind, holder.declaration, argument);
  };
  for (const broker::GivenSetting& setting : explain_settings(
           holder.kind, holder.declaration.table(), amqp::Table(holder.policy_definition),
           amqp::Table(holder.operator_definition), is_ignored)) {
    settings.push_back(
        json::object{{"key", as_text(setting.key)},
                     {"value", to_json(setting.value)},
                     {"source", kSources[static_cast<std::size_t>(setting.source)]},
                     {"effect", kEffects[static_cast<std::size_t>(setting.effect)]}});
  }
  return settings;
}

}  // namespace

HolderQuery HolderQuery::of(const Call& call) {
  return {SampleQuery::of(call), Fields(query_of(call.request)).flag("explain")};
}

ItemCopy copy_holder(const Call& call, const HolderQuery& query, const broker::Holder& holder) {
  Snapshot snapshot(holder);
  const broker::Sampler& sampler = call.broker().sampler();
  broker::History history = query.samples.any() ? sampler.history_of(holder) : broker::History();
  auto dead_end = query.explain && holder.kind() == broker::Kind::queue
                      ? find_dead_end(static_cast<const broker::Queue&>(holder))
                      : std::nullopt;
  const std::size_t bytes = snapshot.bytes() + sizeof(history) + history.changes.bytes();
  return {bytes, [&call, query, snapshot = std::move(snapshot), history = std::move(history),
                  dead_end = std::move(dead_end),
                  period = SampledPeriod::until(call.broker(), sampler.second())] {
            Sampled sampled(query.samples, period);
            sampled.add(history);
            json::object object = describe_holder(call, snapshot, sampled);
            if (query.explain) object["settings"] = describe_settings(snapshot);
            if (dead_end) {
              object["dead_end"] = json::object{{"cause", name_of(dead_end->cause)},
                                                {"routing_key", as_text(dead_end->key)}};
            }
            return object;
          }};
}

}  // namespace waybill::admin
