#include "links/shovel/shovel.h"

#include <fmt/format.h>

#include "base/log.h"
#include "base/text.h"
#include "broker/amqp10/carrying.h"
#include "links/keys.h"

namespace waybill::links {
namespace {

constexpr std::string_view kShovelled = "x-shovelled";

Link::Plan shovel_plan(const broker::Vhost& vhost, const broker::Parameter& parameter,
                       const ShovelDefinition& definition) {
  Link::Plan plan{
      {fmt::format("shovel '{}' in vhost '{}'", parameter.name, vhost.name()), definition.ack_mode},
      {definition.source.addresses, owner_of(parameter)},
      {definition.target.addresses, owner_of(parameter)},
      definition.reconnect_delay};
  if (definition.needs_amqp10())
    plan.obstacle = "shovels do not speak AMQP 1.0: use amqp091 or local";
  return plan;
}

std::string digest_of(const broker::Vhost& vhost, std::initializer_list<std::string_view> parts) {
  return hex_digest(fmt::format("{}\n{}", raw(vhost.id()), fmt::join(parts, "\n")));
}

std::string source_queue(const broker::Vhost& vhost, const std::string& shovel,
                         const ShovelDefinition::Side& source) {
  if (!source.exchange) return source.queue;
  constexpr std::size_t kNameBytesMax = 200;
  const std::string what =
      fmt::format("{}\n{}\n{}", shovel, *source.exchange, source.routing_key.value_or(""));
  // Many sites may set the same shovel on one remote exchange, and each needs its own queue. One in
  // this broker moves to another with the definitions, and the shovel must find it there.
  const Address& address = source.addresses.front();
  const std::string home = address.url.vhost == vhost.name() ? "" : vhost.name();
  return fmt::format(
      "shovel: {} {}", whole_characters(shovel, kNameBytesMax),
      address.is_local() ? hex_digest(home + '\n' + what) : digest_of(vhost, {what}));
}

/// AMQP 1.0 has the other properties in its header, which is not kept.
bool changes_bare_message(std::string_view properties) {
  using namespace amqp::property_flag;
  return (amqp::property_flags(properties) & ~(kDeliveryMode | kPriority | kExpiration)) != 0;
}

Find find_queue(const std::string& name, const std::string& arguments, bool predeclared) {
  return {Kind::queue,
          {.name = name, .durable = true, .arguments = arguments},
          predeclared ? Find::IfMissing::fail : Find::IfMissing::declare};
}

}  // namespace

Shovel::Shovel(const Environment& environment, broker::Vhost& vhost,
               const broker::Parameter& parameter, ShovelDefinition definition)
    : Link(environment, vhost.id(), shovel_plan(vhost, parameter, definition)),
      vhost_(vhost.shared_from_this()),
      name_(parameter.name),
      definition_(std::move(definition)),
      queue_(source_queue(vhost, name_, definition_.source)),
      bookmark_(environment.sessions, vhost, name_,
                digest_of(vhost, {definition_.source.addresses.front().url.vhost, queue_,
                                  definition_.consumer_arguments})),
      identity_(store::hash_key(label(), raw(vhost.id()) + ticks(bookmark_.place().since)).low),
      publish_properties_(amqp::view_properties(definition_.publish_properties)),
      is_said_to_be_stream_(
          amqp::Table(definition_.consumer_arguments).find(amqp::header::kStreamOffset) ||
          amqp::Table(definition_.source.queue_arguments).find(amqp::argument::kQueueType) ==
              amqp::Value{amqp::FieldType::string, "stream"}) {}

std::optional<Link::OwnQueue> Shovel::own_queue() const {
  if (!definition_.source.exchange || definition_.needs_amqp10()) return std::nullopt;
  return OwnQueue{queue_, definition_.source.queue_arguments};
}

bool Shovel::prepare_source(int round) {
  const ShovelDefinition::Side& side = definition_.source;
  if (round > 0) {
    if (!source().found().existed) bookmark_.rewind();
    if (definition_.delete_after) set_limit(*definition_.delete_after);
    if (definition_.deletes_after_queue_length) set_limit(source().found().messages);
    return true;
  }
  if (side.exchange) source().add(Find{Kind::exchange, {*side.exchange}, Find::IfMissing::fail});
  source().add(find_queue(queue_, side.queue_arguments, side.predeclared && !side.exchange));
  if (side.exchange) {
    source().add(Bind{*side.exchange, Kind::queue, queue_, side.routing_key.value_or("")});
  }
  return false;
}

void Shovel::prepare_target(End& target) {
  const ShovelDefinition::Side& side = definition_.target;
  if (!side.queue.empty()) {
    target.add(find_queue(side.queue, side.queue_arguments, side.predeclared));
  } else if (!side.exchange.value_or("").empty()) {
    target.add(Find{Kind::exchange, {*side.exchange}, Find::IfMissing::fail});
  }
  if (definition_.adds_forward_headers) describe_route();
}

void Shovel::describe_route() {
  route_.clear();
  route_.add("shovelled-by", sessions().cluster_name())
      .add("shovel-type", "dynamic")
      .add("shovel-name", name_)
      .add("shovel-vhost", vhost_->name())
      .add("src-uri", source().address().shown)
      .add("dest-uri", target_uri());
  for (const auto& [prefix, side] :
       {std::pair("src", &definition_.source), std::pair("dest", &definition_.target)}) {
    if (!side->queue.empty()) route_.add(fmt::format("{}-queue", prefix), side->queue);
    if (side->exchange) route_.add(fmt::format("{}-exchange", prefix), *side->exchange);
    if (side->routing_key) route_.add(fmt::format("{}-exchange-key", prefix), *side->routing_key);
  }
}

Subscription Shovel::subscription() {
  const amqp::Table given(definition_.consumer_arguments);
  const broker::StreamPlace& place = bookmark_.place();
  amqp::TableBuilder arguments;
  if (source().peer().knows_links) {
    arguments.add_all_except(given, amqp::kLinkPlaceName)
        .add(amqp::kLinkPlaceName, amqp::Table(place.encode()));
  } else if (is_said_to_be_stream_ && place.next >= 0) {
    arguments.add_all_except(given, amqp::header::kStreamOffset)
        .add(amqp::header::kStreamOffset, place.next);
  } else {
    arguments.add_all_except(given, amqp::kLinkPlaceName);
  }
  return {queue_, definition_.consumer_tag, arguments.release(), definition_.prefetch};
}

void Shovel::note_stream_offset(Draft& draft) {
  const auto stream = source().peer().knows_links
                          ? broker::stream_in_link_id(draft.header(amqp::header::kPublishId))
                      : is_said_to_be_stream_ ? std::optional(broker::StreamArrival{})
                                              : std::nullopt;
  if (!stream) return;
  const std::int64_t offset = draft.header(amqp::header::kStreamOffset).as_integer().value_or(-1);
  if (offset < 0 || offset == INT64_MAX) return;
  draft.stream_offset = offset;
  bookmark_.note_delivery(*stream, offset);
}

void Shovel::set_properties(amqp::Properties& properties) const {
  const auto set = [&](auto member) {
    if (publish_properties_.*member) properties.*member = publish_properties_.*member;
  };
  for (const auto& [name, member] : amqp::kTextProperties) set(member);
  set(&amqp::Properties::delivery_mode);
  set(&amqp::Properties::priority);
  set(&amqp::Properties::timestamp);
}

bool Shovel::edit(Draft& draft) {
  const ShovelDefinition::Side& target = definition_.target;
  if (!target.queue.empty()) {
    draft.exchange = "";
    draft.routing_key = target.queue;
  }
  if (target.exchange) draft.exchange = *target.exchange;
  if (target.routing_key) draft.routing_key = *target.routing_key;
  if (!definition_.publish_properties.empty()) {
    set_properties(draft.edit_properties());
    if (changes_bare_message(definition_.publish_properties)) {
      draft.remove_header(broker::kEnvelopeHeader);
    }
  }
  if (definition_.adds_forward_headers) {
    draft.prepend_to_header(kShovelled, route_.view(), items_of(draft.header(kShovelled)));
  }
  if (definition_.adds_timestamp_header) {
    const std::int64_t now = floor<std::chrono::seconds>(broker().now()).time_since_epoch().count();
    draft.set_header("x-shovelled-timestamp", now);
  }
  note_stream_offset(draft);
  return true;
}

void Shovel::on_limit_reached() {
  log::info("{} has moved what it was to move, and is deleted", label());
  vhost_->parameters().remove(kShovelComponent, name_);
}

}  // namespace waybill::links
