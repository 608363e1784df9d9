#include "broker/spared_queues.h"

#include <algorithm>

#include "amqp/table_builder.h"
#include "base/log.h"
#include "broker/broker.h"
#include "broker/definitions.h"

namespace waybill::broker {
namespace {

constexpr std::size_t kSparedQueuesPerTurn = 32;

const Policy* first_rule_policy(const Holder& queue) {
  const Policy* best = nullptr;
  for (const auto& [name, policy] : queue.vhost().policies()) {
    if (policy.beats(best) && policy.names(queue)) best = &policy;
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
  return resolve_settings(Kind::queue, arguments, unargued.view());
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

bool has_messages_at_risk(const Queue& queue) {
  const Policy* policy = queue.policy();
  const bool discards = policy != nullptr && amqp::Table(policy->definition).find("parked-ttl");
  return queue.ready().count + queue.unacked().count + queue.held().count > 0 ||
         (discards && queue.parked().count > 0);
}

}  // namespace

void SparedQueues::consider(Queue& queue) {
  if (const Policy* earlier = first_rule_policy(queue); earlier != queue.policy()) {
    log::warn("{} now passes over the policy '{}', whose key '{}' is for another type of queue",
              queue.label(), earlier->name, earlier->foreign_key(queue).value_or(""));
  }
  const Settings& settings = queue.settings();
  if (!has_messages_at_risk(queue) ||
      gentler_of(settings, first_rule_settings(queue)) == settings) {
    return Definitions::save(queue);
  }
  log::warn("{} keeps its limits from 0.1.0 until it is empty, or its policy is changed",
            queue.label());
  ids_.insert(queue.id());
  queue.vhost().apply_policy(queue);
}

Settings SparedQueues::soften(const Holder& holder, Settings settings) const {
  if (!ids_.contains(holder.id())) return settings;
  return gentler_of(std::move(settings), first_rule_settings(holder));
}

void SparedQueues::remove(const Holder& holder) {
  if (ids_.erase(holder.id()) > 0) Definitions::save(holder);
}

void SparedQueues::look_at_some() {
  for (auto left = std::min(kSparedQueuesPerTurn, ids_.size()); left > 0; --left) {
    const auto next = ids_.upper_bound(last_seen_);
    last_seen_ = next != ids_.end() ? *next : *ids_.begin();
    auto* queue = static_cast<Queue*>(broker_.find_holder(last_seen_));
    if (queue == nullptr) {
      ids_.erase(last_seen_);
    } else if (!has_messages_at_risk(*queue)) {
      remove(*queue);
      queue->vhost().apply_policy(*queue);
    }
  }
}

}  // namespace waybill::broker
