#include "broker/checks.h"

#include "base/log.h"
#include "broker/broker.h"
#include "wire/amqp091/names.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

Result<> check_same(const Holder& current, const Declaration& received) {
  const Declaration& kept = current.declaration();
  const auto differs = [&](std::string_view field, const auto& given, const auto& present) {
    return fail(Fault::invalid, "inequivalent arg '{}' for {}: received '{}' but current is '{}'",
                field, current.label(), given, present);
  };
  if (kept.exclusive_to != received.exclusive_to) return refuse_locked(current);
  if (kept.type != received.type) return differs("type", received.type, kept.type);
  // An exclusive queue ends with its connection, whichever it claims to be.
  if (kept.durable != received.durable && kept.exclusive_to == 0) {
    return differs("durable", received.durable, kept.durable);
  }
  if (kept.auto_delete != received.auto_delete) {
    return differs("auto_delete", received.auto_delete, kept.auto_delete);
  }
  if (kept.internal != received.internal) {
    return differs("internal", received.internal, kept.internal);
  }
  if (Exchange::routing_type(kept) != Exchange::routing_type(received)) {
    return differs(amqp::argument::kDelayedType, Exchange::routing_type(received),
                   Exchange::routing_type(kept));
  }
  if (Exchange::delays(kept) != Exchange::delays(received)) {
    return differs("x-delayed-exchange", Exchange::delays(received), Exchange::delays(kept));
  }
  if (const auto key = *Exchange::shard_key_of(received);
      key && key != *Exchange::shard_key_of(kept)) {
    return fail(
        Fault::invalid,
        "inequivalent arg 'hash-header' or 'hash-property' for {}: it hashes something else",
        current.label());
  }
  if (const auto other = find_difference(current.kind(), received.table(), kept.table())) {
    return fail(Fault::invalid, "inequivalent arg '{}' for {}: {}", other->name, current.label(),
                other->problem);
  }
  return {};
}

}  // namespace

Declaration with_queue_type(std::string_view default_type, Declaration declaration) {
  if ((default_type == "quorum" || default_type == "stream") && declaration.durable &&
      !declaration.auto_delete && declaration.exclusive_to == 0 &&
      !declaration.table().find(amqp::argument::kQueueType)) {
    amqp::TableBuilder type;
    declaration.arguments += type.add(amqp::argument::kQueueType, default_type).release();
  }
  return declaration;
}

tl::unexpected<Error> refuse_for_type(std::string_view argument, std::string_view label,
                                      const Settings& queue) {
  return fail(Fault::invalid, "invalid arg '{}' for {} of queue type rabbit_{}_queue", argument,
              label, queue.type());
}

tl::unexpected<Error> refuse_locked(const Holder& queue) {
  return fail(Fault::locked,
              "cannot obtain exclusive access to locked {}. It could be originally declared on "
              "another connection or the exclusive property value does not match that of the "
              "original declaration.",
              queue.label());
}

Result<> check_declare(const Vhost& vhost, std::string_view default_queue_type, Kind kind,
                       const Declaration& given) {
  vhost.broker().meter().add(cost::kObject + (50 * given.arguments.size()));
  if (given.name.size() > amqp::kShortStringMax) {
    return fail(Fault::invalid, "a name is longer than the limit of 255 bytes");
  }
  if (kind == Kind::exchange) {
    if (auto valid = Exchange::check(given); !valid) return valid;
  }
  const Declaration declaration =
      kind == Kind::queue ? with_queue_type(default_queue_type, given) : given;
  if (const auto bad = check_arguments(kind, declaration.table())) {
    return fail(Fault::invalid, "invalid arg '{}' for {}: {}", bad->name,
                vhost.label(kind, given.name), bad->problem);
  }
  if (kind == Kind::exchange) {
    const Exchange* current = vhost.find_exchange(given.name);
    return current ? check_same(*current, declaration) : Result<>();
  }
  if (const Queue* current = vhost.find_queue(given.name)) return check_same(*current, declaration);

  const Settings settings = resolve_settings(kind, declaration.table(), {});
  if (const auto foreign = find_foreign_argument(declaration.table(), settings.stream)) {
    return refuse_for_type(*foreign, vhost.label(kind, given.name), settings);
  }
  if (!settings.quorum && !settings.stream) return {};
  std::string_view problem;
  if (!given.durable) problem = "non-durable";
  if (given.exclusive_to != 0) problem = "exclusive-owner";
  if (given.auto_delete) problem = "auto-delete";
  if (problem.empty()) return {};
  return fail(Fault::invalid, "invalid property '{}' for {}", problem,
              vhost.label(kind, given.name));
}

bool warn_of_idle_setting(const Holder& holder) {
  const auto idle = find_idle_setting(holder.settings());
  if (idle) log::warn("{} of {} does nothing without {}", idle->name, holder.label(), idle->needs);
  return idle.has_value();
}

Result<> check_delete(const Queue& queue, bool if_unused, bool if_empty) {
  if (if_empty &&
      queue.ready().count + queue.scheduled().tally().count + queue.parked().tally().count > 0) {
    return fail(Fault::invalid, "{} not empty", queue.label());
  }
  if (if_unused && !queue.consumers().empty()) {
    return fail(Fault::invalid, "{} in use", queue.label());
  }
  return {};
}

Result<> check_delete(const Exchange& exchange, bool if_unused) {
  const auto messages = exchange.scheduled().tally().count + exchange.parked().tally().count;
  if (if_unused && (!exchange.bindings().empty() || messages > 0)) {
    return fail(Fault::invalid, "{} in use", exchange.label());
  }
  return {};
}

}  // namespace waybill::broker
