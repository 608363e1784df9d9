#include "broker/events.h"

#include <boost/algorithm/string/split.hpp>

#include "base/log.h"
#include "broker/broker.h"
#include "broker/limits.h"
#include "broker/routing/publish.h"

namespace waybill::broker {
namespace {

/// Events wait while the disk is full or stalled. Clients must not fill the memory meanwhile.
constexpr std::size_t kPendingEventBytesMax = 8U << 20U;
/// RabbitMQ's name for what the broker does by itself.
constexpr std::string_view kOwnActor = "rmq-internal";

void add_list(amqp::TableBuilder& headers, std::string_view name,
              const std::vector<std::string>& words) {
  amqp::ArrayBuilder list;
  for (const std::string& word : words) list.add(word);
  headers.add(name, list.view());
}

}  // namespace

void Events::attach() {
  Vhost* vhost = broker_.find_vhost(kEventVhost);
  exchange_ = vhost == nullptr ? nullptr
                               : *vhost->declare_exchange({.name = std::string(kEventExchange),
                                                           .type = "topic",
                                                           .durable = true,
                                                           .internal = true});
}

void Events::describe(amqp::TableBuilder& headers, const Vhost& vhost) {
  const Vhost::Info& info = vhost.info();
  std::vector<std::string> tags;
  if (!info.tags.empty()) boost::split(tags, info.tags, [](char c) { return c == ','; });
  headers.add("name", vhost.name())
      .add("description", info.description)
      .add("default_queue_type",
           info.default_queue_type.empty() ? "classic" : info.default_queue_type)
      .add("protected_from_deletion", info.protected_from_deletion);
  add_list(headers, "tags", tags);
}

void Events::describe(amqp::TableBuilder& headers, const Holder& holder) {
  const Declaration& declaration = holder.declaration();
  headers.add("name", holder.name())
      .add("vhost", holder.vhost().name())
      .add("durable", declaration.durable)
      .add("auto_delete", declaration.auto_delete)
      .add("arguments", declaration.table());
  if (holder.kind() == Kind::exchange) {
    headers.add("type", declaration.type).add("internal", declaration.internal);
    return;
  }
  const auto type =
      declaration.table().find(amqp::argument::kQueueType).value_or(amqp::Value()).raw;
  const bool is_classic = type != "quorum" && type != "stream";
  headers.add("type", fmt::format("rabbit_{}_queue", is_classic ? "classic" : type))
      .add("exclusive", declaration.exclusive_to != 0);
}

void Events::describe(amqp::TableBuilder& headers, const Binding& binding) {
  headers.add("vhost", binding.source->vhost().name())
      .add("source_name", binding.source->name())
      .add("source_kind", "exchange")
      .add("destination_name", binding.destination->name())
      .add("destination_kind", name_of(binding.destination->kind()))
      .add("routing_key", binding.routing_key)
      .add("arguments", amqp::Table(binding.arguments));
}

void Events::on_change(const access::Users::Change& change) {
  const auto& [name, vhost, exchange, before, now, permission] = change;
  if (vhost) {
    const auto keys = exchange ? std::array{"topic.permission.deleted", "topic.permission.created"}
                               : std::array{"permission.deleted", "permission.created"};
    return emit(keys[permission ? 1 : 0], [&change](amqp::TableBuilder& headers) {
      headers.add("user", change.user).add("vhost", *change.vhost);
      if (change.exchange) headers.add("exchange", *change.exchange);
      if (!change.permission) return;
      if (!change.exchange) headers.add("configure", change.permission->configure);
      headers.add("write", change.permission->write).add("read", change.permission->read);
    });
  }
  const auto named = [&change](amqp::TableBuilder& headers) { headers.add("name", change.user); };
  if (now == nullptr) return emit("user.deleted", named);
  if (!before) emit("user.created", named);
  if (before && before->password != now->password) {
    emit(now->password.bytes.empty() ? "user.password.cleared" : "user.password.changed", named);
  }
  if (!before || before->tags != now->tags) {
    emit("user.tags.set", named,
         [&change](amqp::TableBuilder& headers) { add_list(headers, "tags", change.now->tags); });
  }
}

void Events::on_change(const Vhost& vhost, const Policy& policy, bool exists) {
  const auto keys = policy.tier == Tier::policy
                        ? std::array{"policy.cleared", "policy.set"}
                        : std::array{"operator.policy.cleared", "operator.policy.set"};
  emit(keys[exists ? 1 : 0], [&](amqp::TableBuilder& headers) {
    headers.add("name", policy.name)
        .add("vhost", vhost.name())
        .add("pattern", policy.pattern.text())
        .add("apply-to", policy.apply_to)
        .add("priority", policy.priority)
        .add("definition", amqp::Table(policy.definition));
  });
}

/// A value may hold a password, so only limits are shown.
void Events::on_change(const Vhost* vhost, const Parameter& parameter, bool exists) {
  const bool of_user = parameter.component == kUserLimitsComponent;
  const bool is_limits = of_user || parameter.component == kVhostLimitsComponent;
  const char* subject = !is_limits ? "parameter" : of_user ? "user.limits" : "vhost.limits";
  emit(fmt::format("{}.{}", subject, exists ? "set" : "cleared"), [&](amqp::TableBuilder& headers) {
    headers.add("name", is_limits ? kVhostLimitsName : parameter.name)
        .add("component", parameter.component);
    if (vhost != nullptr) headers.add("vhost", vhost->name());
    if (of_user) headers.add("username", parameter.name);
    for (const std::string_view key : {kMaxConnections, kMaxChannels, kMaxQueues}) {
      if (const auto limit = limit_in(is_limits && exists ? &parameter : nullptr, key)) {
        headers.add(key, static_cast<std::int64_t>(*limit));
      }
    }
  });
}

void Events::enqueue(std::string_view key, amqp::TableBuilder& headers) {
  broker_.meter().add(cost::kObject + cost::bytes(headers.view().raw().size()));
  if (pending_bytes_ > kPendingEventBytesMax) {
    if (!std::exchange(is_dropping_, true)) {
      log::warn("{} has fallen behind, and events are being dropped", kEventExchange);
    }
    return;
  }
  const auto ms = floor<std::chrono::milliseconds>(broker_.now().time_since_epoch()).count();
  headers.add("user_who_performed_action", actor_.empty() ? kOwnActor : actor_)
      .add("timestamp_in_ms", std::int64_t{ms});
  pending_.push_back(
      {std::string(key), amqp::encode_properties({.headers = headers.view(),
                                                  .delivery_mode = amqp::kDeliveryModePersistent,
                                                  .timestamp = ms / 1000})});
  pending_bytes_ += pending_.back().properties.size();
  broker_.scheduler().wake(*this);
}

bool Events::publish_first() {
  const Pending& event = pending_.front();
  const amqp::Properties properties = amqp::view_properties(event.properties);
  const auto published =
      publish(*exchange_, {event.key, event.properties, properties}, Commit::if_warm);
  return !published || !published->deferred;
}

Progress Events::run() {
  while (!pending_.empty()) {
    if (exchange_ != nullptr && !broker_.moves().attempt([this] { return publish_first(); })) {
      return Progress::waiting;
    }
    pending_bytes_ -= pending_.front().properties.size();
    pending_.pop_front();
    if (broker_.meter().slice_is_used()) return Progress::more;
  }
  is_dropping_ = false;
  return Progress::done;
}

}  // namespace waybill::broker
