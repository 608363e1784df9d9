#pragma once

#include "model.h"
#include "sim/random.h"
#include "sim_broker.h"
#include "wire/amqp091/table_builder.h"

/// Random rules and publishes for the model, and the same in AMQP's terms.
namespace waybill::model {

[[nodiscard]] Rules random_rules(sim::Random& random, std::size_t holder);

/// `generation` goes into its dedupe keys.
[[nodiscard]] Publish random_publish(sim::Random& random, std::uint64_t number,
                                     std::uint64_t generation);

/// The part of the rules that a policy can set. With the prefix "x-", they are arguments.
[[nodiscard]] amqp::TableBuilder settings_of(const Rules& rules, std::size_t holder,
                                             std::string prefix);

/// Declares and binds everything. The queues in `by_policy` get their settings from a policy.
void declare(broker::SimBroker& broker, const Model& model, Queues by_policy);

void set_dead_letter_route(broker::SimBroker& broker, std::size_t queue, bool bound);
void set_delayed_route(broker::SimBroker& broker, std::size_t queue, bool bound);

void send(broker::SimBroker& broker, const Publish& publish, std::uint16_t channel);

}  // namespace waybill::model
