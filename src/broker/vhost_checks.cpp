// When a declare or a delete is refused, in RabbitMQ's words.

#include "broker/vhost.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {

Declaration Vhost::with_defaults(Declaration declaration) const {
  if (info.default_queue_type == "quorum" && declaration.durable && !declaration.auto_delete &&
      declaration.exclusive_to == 0 && !declaration.table().find("x-queue-type")) {
    amqp::TableBuilder type;
    declaration.arguments += type.add("x-queue-type", "quorum").release();
  }
  return declaration;
}

tl::unexpected<amqp::Error> Vhost::refuse_locked(const Holder& queue) {
  return fail(ReplyCode::resource_locked,
              "cannot obtain exclusive access to locked {}. It could be originally declared on "
              "another connection or the exclusive property value does not match that of the "
              "original declaration.",
              queue.label());
}

Result<> Vhost::check_same(const Holder& current, const Declaration& received) const {
  const Declaration& kept = current.declaration();
  const auto differs = [&](std::string_view field, const auto& given, const auto& present) {
    return fail(ReplyCode::precondition_failed,
                "inequivalent arg '{}' for {}: received '{}' but current is '{}'", field,
                current.label(), given, present);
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
    return differs("x-delayed-type", Exchange::routing_type(received),
                   Exchange::routing_type(kept));
  }
  if (Exchange::delays(kept) != Exchange::delays(received)) {
    return differs("x-delayed-exchange", Exchange::delays(received), Exchange::delays(kept));
  }
  if (const auto other = find_difference(current.kind(), received.table(), kept.table())) {
    return fail(ReplyCode::precondition_failed, "inequivalent arg '{}' for {}: {}", other->name,
                current.label(), other->problem);
  }
  return {};
}

Result<> Vhost::check(Kind kind, const Declaration& given) const {
  if (given.name.size() > amqp::kShortStringMax) {
    return fail(ReplyCode::precondition_failed, "a name is longer than the limit of 255 bytes");
  }
  if (kind == Kind::exchange) {
    if (auto valid = Exchange::check(given); !valid) return valid;
  }
  const Declaration declaration = kind == Kind::queue ? with_defaults(given) : given;
  if (const auto bad = check_arguments(kind, declaration.table())) {
    return fail(ReplyCode::precondition_failed, "invalid arg '{}' for {}: {}", bad->name,
                label(kind, given.name), bad->problem);
  }
  if (kind == Kind::exchange) {
    const Exchange* current = find_exchange(given.name);
    return current ? check_same(*current, declaration) : Result<>();
  }
  if (const Queue* current = find_queue(given.name)) return check_same(*current, declaration);

  if (!resolve_settings(kind, declaration.table(), {}).quorum) return {};
  std::string_view problem;
  if (!given.durable) problem = "non-durable";
  if (given.exclusive_to != 0) problem = "exclusive-owner";
  if (given.auto_delete) problem = "auto-delete";
  if (problem.empty()) return {};
  return fail(ReplyCode::precondition_failed, "invalid property '{}' for {}", problem,
              label(kind, given.name));
}

Result<> Vhost::check_delete(const Queue& queue, bool if_unused, bool if_empty) {
  if (if_empty && queue.ready().count + queue.scheduled().count + queue.parked().count > 0) {
    return fail(ReplyCode::precondition_failed, "{} not empty", queue.label());
  }
  if (if_unused && !queue.consumers().all().empty()) {
    return fail(ReplyCode::precondition_failed, "{} in use", queue.label());
  }
  return {};
}

Result<> Vhost::check_delete(const Exchange& exchange, bool if_unused) {
  const auto messages = exchange.scheduled().count + exchange.parked().count;
  if (if_unused && (!exchange.bindings().empty() || messages > 0)) {
    return fail(ReplyCode::precondition_failed, "{} in use", exchange.label());
  }
  return {};
}

}  // namespace waybill::broker
