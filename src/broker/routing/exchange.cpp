#include "broker/routing/exchange.h"

#include <tuple>

#include "broker/broker.h"
#include "broker/routing/federation_router.h"
#include "broker/routing/placement.h"

namespace waybill::broker {
namespace {

/// Replacing a traced message by key reads that one, which would end the life of these views.
Message kept_if_keyed(const Message& message, const Row& row, std::string& storage) {
  if (!find_header(message.parsed(), header::kScheduleKey)) return message;
  storage.resize(message.head_size());
  message.encode_head(storage.data());
  storage += message.body.bytes;
  const std::string_view copy = storage;
  Message kept = Message::decode({store::Content::State::sound, copy.substr(0, message.head_size()),
                                  copy.substr(message.head_size())},
                                 row);
  // A replay may have replaced the body that the row has.
  kept.body = {message.body.size, kept.body.bytes, message.body.stored};
  return kept;
}

Move send_onward(Exchange& from, const Message& waiting, bool replaying) {
  Message message = waiting;
  message.parked_for = Reason::none;
  message.notes.targets = {};
  const amqp::Properties properties = message.parsed();
  Directives directives;
  // These headers were accepted once. Only a clock set far back can make them fail now.
  if (message.has(Message::kMoved) || !directives.read(*properties.headers, from.broker().now())) {
    directives = Directives::of_dead_letter(properties);
  }
  directives.x_delay.reset();

  const bool as_publish = !replaying && !message.has(Message::kMoved);
  Placement placement(from.vhost(), message, properties, directives,
                      as_publish ? Origin::release : Origin::moved);
  if (waiting.notes.targets.empty()) {
    (void)placement.route(from);
  } else {
    placement.aim_at(amqp::Array(waiting.notes.targets));
  }
  return placement.move(replaying || message.has(Message::kReplayed) ? IfFull::stay
                                                                     : IfFull::overflow);
}

}  // namespace

Exchange::BindingOrder::Key Exchange::BindingOrder::key(const Binding& binding) {
  const Holder& to = *binding.destination;
  return {to.kind(), to.name(), to.id(), binding.routing_key, binding.arguments};
}

Exchange::Exchange(Vhost& vhost, ObjectId id, Declaration declaration)
    : Holder(vhost, Kind::exchange, id, std::move(declaration)),
      delayed_(delays(this->declaration())),
      topic_(routing_type(this->declaration()) == "topic"),
      shard_key_(*shard_key_of(this->declaration())),
      router_(make_router(routing_type(this->declaration()), this->declaration().table())) {}

std::string_view Exchange::routing_type(const Declaration& declaration) {
  if (declaration.type != amqp::kDelayedExchangeType) return declaration.type;
  return declaration.table()
      .find(amqp::argument::kDelayedType)
      .value_or(amqp::Value())
      .as_string()
      .value_or("");
}

bool Exchange::delays(const Declaration& declaration) {
  const auto flag = declaration.table().find("x-delayed-exchange").value_or(amqp::Value());
  return declaration.type == amqp::kDelayedExchangeType || flag.as_flag() == true;
}

Result<> Exchange::check(const Declaration& declaration) {
  const auto flag = declaration.table().find("x-delayed-exchange");
  if (flag && !flag->as_flag()) {
    return fail(Fault::invalid, "invalid arg 'x-delayed-exchange': expected true or false");
  }
  if (const auto key = shard_key_of(declaration); !key) return tl::unexpected(key.error());
  if (routing_type(declaration) == amqp::federation::kExchangeType) {
    return check_federation_arguments(declaration.table());
  }
  if (make_router(routing_type(declaration))) return {};
  if (declaration.type != amqp::kDelayedExchangeType) {
    return fail(Fault::invalid, "unknown exchange type '{}'", declaration.type);
  }
  return fail(Fault::invalid,
              "Invalid argument, 'x-delayed-type' must be an existing exchange type, such as "
              "direct or topic");
}

void Exchange::release(const Row& row, const Message& due) {
  std::string storage;
  const Message message = kept_if_keyed(due, row, storage);
  const Move onward = send_onward(*this, message, false);
  if (onward.failure != Reason::none)
    parked().add(message, onward.failure, onward.missed, row.durable());
}

Skip Exchange::replay(const Row& row, const Message& found) {
  std::string storage;
  const Message message = kept_if_keyed(found, row, storage);
  return parked().end_replay(row, message, send_onward(*this, message, true));
}

}  // namespace waybill::broker
