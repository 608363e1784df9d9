#include "scenario.h"

#include <fmt/core.h>

namespace waybill::model {
namespace {

Span random_span(sim::Random& random) {
  // Round ones make messages fall due together.
  if (random.percent(30)) return Span(1000 * random.between(1, 4));
  return Span(random.between(1, random.percent(10) ? 7'200'000 : 8000));
}

std::optional<Span> maybe_span(sim::Random& random, std::uint64_t percent) {
  return random.percent(percent) ? std::optional(random_span(random)) : std::nullopt;
}

void set_route(broker::SimBroker& broker, std::string_view exchange, std::size_t queue,
               std::string_view key, bool bound) {
  const std::string name = name_of_holder(queue);
  bound ? broker.send(amqp::QueueBind{name, exchange, key})
        : broker.send(amqp::QueueUnbind{name, exchange, key});
}

}  // namespace

Rules random_rules(sim::Random& random, std::size_t holder) {
  Rules rules{.parked_ttl = maybe_span(random, 15)};
  if (holder == kDelayedExchange) return rules;
  const bool works = holder % 2 == 0;
  rules.ttl = maybe_span(random, 30);
  rules.dead_letters = random.percent(works ? 75 : 40);
  if (random.percent(35)) rules.max_length = random.below(8);
  rules.overflow = works ? static_cast<Overflow>(random.below(3)) : Overflow::reject_publish;
  if (!works) return rules;

  rules.quorum = random.percent(30);
  if (rules.quorum && rules.overflow != Overflow::drop_head) {
    rules.overflow = Overflow::reject_publish;
  }
  if (!rules.quorum && random.percent(40)) rules.max_priority = 3;
  while (random.percent(40)) rules.retry_schedule.push_back(random_span(random));
  if (rules.retry_schedule.empty()) rules.retry_min = maybe_span(random, 30);
  if (random.percent(50)) rules.delivery_limit = random.below(3);
  if (random.percent(50)) rules.on_reject = static_cast<OnReject>(random.below(3));
  rules.nack_counts = random.percent(70);
  rules.dedupe = static_cast<Dedupe>(random.below(4));
  rules.dedupe_span = random_span(random);
  return rules;
}

Publish random_publish(sim::Random& random, std::uint64_t number, std::uint64_t generation) {
  const auto maybe_key = [&](std::uint64_t percent, std::uint64_t kinds) {
    return random.percent(percent) ? fmt::format("k{}-{}", generation, random.below(kinds)) : "";
  };
  Publish publish{fmt::format("m{}", number)};
  publish.queues = random.percent(25) ? 0b010101U : 1U << (2 * random.below(kQueues / 2));
  publish.via_delayed_exchange = random.percent(35);
  publish.persistent = random.percent(85);
  publish.mandatory = random.percent(50);
  publish.priority = random.percent(50) ? static_cast<int>(random.below(8)) : 0;
  publish.expiration = maybe_span(random, 25);
  publish.delay = random.percent(4) ? Span{} : maybe_span(random, 30);
  publish.exchange_delay = random.percent(4) ? Span{} : maybe_span(random, 70);
  if (random.percent(50)) publish.schedule_key = fmt::format("s{}", random.below(4));
  publish.cancel = !publish.schedule_key.empty() && random.percent(20);
  publish.dedupe_key = maybe_key(35, 6);
  publish.message_id = maybe_key(35, 6);
  publish.publish_id = maybe_key(25, 10);
  return publish;
}

amqp::TableBuilder settings_of(const Rules& rules, std::size_t holder, std::string prefix) {
  amqp::TableBuilder table;
  const auto add = [&](const char* name, const auto& value) { table.add(prefix + name, value); };
  if (rules.parked_ttl) add("parked-ttl", rules.parked_ttl->count());
  if (holder == kDelayedExchange) return table;

  static constexpr std::array kOverflows{"drop-head", "reject-publish", "reject-publish-dlx"};
  add("overflow", kOverflows[static_cast<std::size_t>(rules.overflow)]);
  static constexpr std::array kOnReject{"drop", "park", "retry"};
  if (rules.on_reject) add("on-reject", kOnReject[static_cast<std::size_t>(*rules.on_reject)]);
  add("nack-counts", rules.nack_counts);
  if (holder < 2) add("track", std::int64_t{5000});
  if (rules.ttl) add("message-ttl", rules.ttl->count());
  if (rules.max_length) add("max-length", static_cast<std::int64_t>(*rules.max_length));
  if (rules.dead_letters) {
    add("dead-letter-exchange", "amq.direct");
    add("dead-letter-routing-key", name_of_holder(holder ^ 1U));
  }
  std::string schedule;
  for (const Span wait : rules.retry_schedule) schedule += fmt::format(",{}ms", wait.count());
  if (!schedule.empty()) add("retry-schedule", schedule.substr(1));
  if (rules.retry_min) {
    add("delayed-retry-min", rules.retry_min->count());
    add("delayed-retry-max", 3 * rules.retry_min->count());
  }
  if (rules.delivery_limit) add("delivery-limit", std::int64_t{*rules.delivery_limit});
  if (rules.dedupe == Dedupe::window) add("dedup-window", rules.dedupe_span.count());
  if (rules.dedupe >= Dedupe::cache) add("message-deduplication", true);
  if (rules.dedupe == Dedupe::cache) add("cache-ttl", rules.dedupe_span.count());
  return table;
}

void declare(broker::SimBroker& broker, const Model& model, Queues by_policy) {
  auto delaying = settings_of(model.rules[kDelayedExchange], kDelayedExchange, "x-");
  broker.send(amqp::ExchangeDeclare{.exchange = "later",
                                    .type = "x-delayed-message",
                                    .durable = true,
                                    .arguments = delaying.add("x-delayed-type", "topic").view()});
  for (std::size_t queue = 0; queue < kQueues; ++queue) {
    const Rules& rules = model.rules[queue];
    const std::string name = name_of_holder(queue);
    auto arguments = by_policy[queue] ? amqp::TableBuilder() : settings_of(rules, queue, "x-");
    if (by_policy[queue]) broker.put_policy(name, settings_of(rules, queue, "").view());
    if (rules.quorum) arguments.add("x-queue-type", "quorum");
    if (rules.max_priority > 0) arguments.add("x-max-priority", rules.max_priority);
    broker.send(amqp::QueueDeclare{.queue = name, .durable = true, .arguments = arguments.view()});
    set_dead_letter_route(broker, queue, model.dead_letter_route[queue]);
    if (queue % 2 == 1) continue;
    set_route(broker, "amq.fanout", queue, "", true);
    set_delayed_route(broker, queue, model.delayed_route[queue]);
  }
}

void set_dead_letter_route(broker::SimBroker& broker, std::size_t queue, bool bound) {
  set_route(broker, "amq.direct", queue, name_of_holder(queue), bound);
}

void set_delayed_route(broker::SimBroker& broker, std::size_t queue, bool bound) {
  set_route(broker, "later", queue, fmt::format("#.{}.#", name_of_holder(queue)), bound);
}

void send(broker::SimBroker& broker, const Publish& publish, std::uint16_t channel) {
  amqp::TableBuilder headers;
  const auto add_key = [&headers](const char* name, const std::string& key) {
    if (!key.empty()) headers.add(name, key);
  };
  add_key("x-schedule-key", publish.schedule_key);
  add_key("x-deduplication-header", publish.dedupe_key);
  add_key("x-publish-id", publish.publish_id);
  if (publish.cancel) headers.add("x-schedule-cancel", true);
  if (publish.delay) headers.add("x-opt-delivery-delay", publish.delay->count());
  if (publish.exchange_delay) headers.add("x-delay", publish.exchange_delay->count());

  const std::string expiration = std::to_string(publish.expiration.value_or(Span{}).count());
  amqp::Properties properties{.headers = headers.view(),
                              .delivery_mode = publish.persistent ? 2 : 1,
                              .priority = publish.priority};
  if (publish.expiration) properties.expiration = expiration;
  if (!publish.message_id.empty()) properties.message_id = publish.message_id;

  std::string key;
  for (std::size_t queue = 0; queue < kQueues; ++queue) {
    if (publish.queues[queue]) key += "." + name_of_holder(queue);
  }
  const std::string_view exchange = publish.queues.count() > 1 ? "amq.fanout" : "";
  broker.publish({publish.via_delayed_exchange ? "later" : exchange,
                  std::string_view(key).substr(1), publish.mandatory},
                 properties, publish.name + std::string(publish.priority * 50, '.'), channel);
}

}  // namespace waybill::model
