#include "broker/queues/spared_queues.h"

#include <algorithm>
#include <set>
#include <vector>

#include "base/log.h"
#include "broker/broker.h"
#include "broker/definitions.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

constexpr std::size_t kSparedQueuesPerTurn = 32;

const Policy* first_rule_policy(const Holder& queue) {
  const Policy* best = nullptr;
  for (const auto& [name, policy] : queue.vhost().policies().all()) {
    if (policy->beats(best) && policy->names(queue)) best = policy.get();
  }
  return best;
}

Settings first_rule_settings(const Holder& queue) {
  const amqp::Table arguments = queue.declaration().table();
  amqp::TableBuilder unargued;
  if (const Policy* policy = first_rule_policy(queue)) {
    for (const amqp::Field field : amqp::Table(policy->definition)) {
      const auto argument = arguments.find(fmt::format("x-{}", field.name));
      if (!argument || argument->type == amqp::FieldType::none) unargued.add(field);
    }
  }
  return resolve_settings(Kind::queue, arguments, unargued.view(),
                          definition_of(queue.policy(Tier::operator_policy)));
}

Settings gentler_of(Settings settings, const Settings& earlier) {
  for (const auto lifetime : {&Settings::message_ttl, &Settings::expires, &Settings::parked_ttl}) {
    std::optional<Duration>& span = settings.*lifetime;
    span = span && earlier.*lifetime ? std::max(span, earlier.*lifetime) : std::nullopt;
  }
  settings.max_length = std::max(settings.max_length, earlier.max_length);
  settings.max_bytes = std::max(settings.max_bytes, earlier.max_bytes);
  if (settings.overflow == Overflow::drop_head) settings.overflow = earlier.overflow;
  if (!settings.dead_letter_exchange && earlier.dead_letter_exchange) {
    settings.dead_letter_exchange = earlier.dead_letter_exchange;
    settings.dead_letter_key = earlier.dead_letter_key;
  }
  return settings;
}

/// Whether some limit that `gentle` holds off is in `strict` as it was `before`. Then nobody has
/// asked for that limit since the upgrade.
bool holds_off_unchanged_limit(const Settings& gentle, const Settings& strict,
                               const Settings& before) {
  const auto any_of = [&](auto... limits) {
    return (... || (gentle.*limits != strict.*limits && strict.*limits == before.*limits));
  };
  return any_of(&Settings::message_ttl, &Settings::expires, &Settings::parked_ttl,
                &Settings::max_length, &Settings::max_bytes, &Settings::overflow,
                &Settings::dead_letter_exchange);
}

bool has_live_messages(const Holder& holder) {
  if (holder.kind() == Kind::exchange) return holder.scheduled().tally().count > 0;
  const auto& queue = static_cast<const Queue&>(holder);
  return queue.ready().count + queue.unacked().count + queue.scheduled().tally().count > 0;
}

bool has_messages_at_risk(const Queue& queue, const Settings& strict) {
  return has_live_messages(queue) || (strict.parked_ttl && queue.parked().tally().count > 0);
}

/// Where a message in `holder` may go next by itself, whatever its routing key.
std::vector<const Holder*> next_stops(const Holder& holder) {
  const Vhost& vhost = holder.vhost();
  const Settings& settings = holder.settings();
  std::vector<const Holder*> stops;
  if (holder.kind() == Kind::queue) {
    if (!settings.dead_letter_exchange) return {};
    if (settings.dead_letter_exchange->empty() && settings.dead_letter_key) {
      return {vhost.find_queue(*settings.dead_letter_key)};
    }
    return {vhost.find_exchange(*settings.dead_letter_exchange)};
  }
  const auto& exchange = static_cast<const Exchange&>(holder);
  for (const Binding& binding : exchange.bindings()) stops.push_back(binding.destination);
  if (settings.alternate_exchange)
    stops.push_back(vhost.find_exchange(*settings.alternate_exchange));
  if (!exchange.is_default()) return stops;
  for (const auto& [name, queue] : vhost.queues()) stops.push_back(queue.get());
  return stops;
}

/// The holders that stored messages may yet reach, from a delayed exchange or as dead letters.
std::set<const Holder*> awaiting_messages(const Broker& broker) {
  std::vector<const Holder*> senders;
  const auto add_senders = [&senders](const auto& by_name) {
    for (const auto& [name, holder] : by_name) {
      if (has_live_messages(*holder)) senders.push_back(holder.get());
    }
  };
  for (const auto& [name, vhost] : broker.vhosts()) {
    add_senders(vhost->queues());
    add_senders(vhost->exchanges());
  }
  std::set<const Holder*> reached;
  while (!senders.empty()) {
    const Holder& sender = *senders.back();
    senders.pop_back();
    for (const Holder* stop : next_stops(sender)) {
      if (stop != nullptr && reached.insert(stop).second) senders.push_back(stop);
    }
  }
  return reached;
}

}  // namespace

void SparedQueues::consider(std::span<Queue* const> queues) {
  for (Queue* queue : queues) {
    if (const Policy* earlier = first_rule_policy(*queue); earlier != queue->policy()) {
      log::warn("{} now passes over the policy '{}', whose key '{}' is for another type of queue",
                queue->label(), earlier->name, earlier->foreign_key(*queue).value_or(""));
    }
    spared_[queue->id()].strict = queue->settings();
    queue->vhost().policies().apply_to(*queue);
  }
  if (spared_.empty()) return;
  const std::set<const Holder*> awaiting = awaiting_messages(broker_);
  for (Queue* queue : queues) {
    const auto spared = spared_.find(queue->id());
    if (spared == spared_.end()) continue;
    spared->second.awaits_messages = awaiting.contains(queue);
    if (spared->second.awaits_messages || has_messages_at_risk(*queue, spared->second.strict)) {
      log::warn("{} keeps its limits from 0.1.0, so that the upgrade drops no stored message",
                queue->label());
    } else {
      release(*queue);
    }
  }
}

bool SparedQueues::has(const Holder& holder) const { return spared_.contains(holder.id()); }

Settings SparedQueues::soften(const Holder& holder, Settings strict) {
  const auto spared = spared_.find(holder.id());
  if (spared == spared_.end()) return strict;
  Settings gentle = gentler_of(strict, first_rule_settings(holder));
  if (holds_off_unchanged_limit(gentle, strict, spared->second.strict)) {
    spared->second.strict = std::move(strict);
    return gentle;
  }
  spared_.erase(spared);
  Definitions::save(holder);
  return strict;
}

void SparedQueues::release(Queue& queue) {
  spared_.erase(queue.id());
  Definitions::save(queue);
  queue.vhost().policies().apply_to(queue);
}

void SparedQueues::look_at_some() {
  for (auto left = std::min(kSparedQueuesPerTurn, spared_.size()); left > 0; --left) {
    auto next = spared_.upper_bound(last_seen_);
    if (next == spared_.end()) next = spared_.begin();
    const auto& [id, spared] = *next;
    last_seen_ = id;
    auto* queue = static_cast<Queue*>(broker_.registry().find(id));
    if (queue == nullptr) {
      spared_.erase(next);
    } else if (!spared.awaits_messages && !has_messages_at_risk(*queue, spared.strict)) {
      release(*queue);
    }
  }
}

}  // namespace waybill::broker
