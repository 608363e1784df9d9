#include "links/shovel/definition.h"

#include <boost/json/value.hpp>

#include "links/keys.h"

namespace waybill::links {
namespace {

struct SideKeys {
  std::string_view protocol, uri, queue, exchange, routing_key, arguments, predeclared, address;
};
constexpr SideKeys kSourceKeys{"src-protocol",    "src-uri",          "src-queue",
                               "src-exchange",    "src-exchange-key", "src-queue-args",
                               "src-predeclared", "src-address"};
constexpr SideKeys kTargetKeys{"dest-protocol",    "dest-uri",          "dest-queue",
                               "dest-exchange",    "dest-exchange-key", "dest-queue-args",
                               "dest-predeclared", "dest-address"};

ShovelDefinition::Side read_side(Keys& keys, const SideKeys& names) {
  ShovelDefinition::Side side{
      std::string(keys.word(names.protocol, {"amqp091", "local", "amqp10"}))};
  if (side.protocol == "amqp10") {
    side.addresses = keys.addresses(names.uri, Query::ignored);
    side.amqp10_address = keys.name(names.address);
    if (side.amqp10_address.empty()) keys.refuse(fmt::format("'{}' is missing", names.address));
    return side;
  }
  side.addresses = keys.addresses(names.uri);
  for (Address& address : side.addresses) address.url.has_host &= side.protocol != "local";
  side.queue = keys.name(names.queue);
  side.exchange = keys.text(names.exchange);
  side.routing_key = keys.text(names.routing_key);
  side.queue_arguments = keys.table(names.arguments);
  side.predeclared = keys.flag(names.predeclared) == true;
  if (const auto bad = broker::check_arguments(Kind::queue, amqp::Table(side.queue_arguments))) {
    keys.refuse(fmt::format("invalid '{}' in '{}': {}", bad->name, names.arguments, bad->problem));
  }
  if (side.queue.empty()) return side;
  for (const auto& [name, value] : {std::pair(names.exchange, &side.exchange),
                                    std::pair(names.routing_key, &side.routing_key)}) {
    if (!std::exchange(*value, std::nullopt).value_or("").empty()) {
      keys.refuse(fmt::format("Cannot specify '{}' and '{}'", name, names.queue));
    }
  }
  return side;
}

void read_delete_after(Keys& keys, ShovelDefinition& shovel) {
  const std::string_view key = keys.either("src-delete-after", "delete-after");
  const boost::json::value* value = keys.find(key);
  if (value == nullptr || *value == "never") return;
  if (*value == "queue-length") {
    shovel.deletes_after_queue_length = true;
  } else if (value->is_int64() && value->get_int64() >= 0) {
    shovel.delete_after = value->get_int64();
  } else {
    return keys.refuse(key, "never, queue-length or a number of messages");
  }
  if (shovel.delete_after && shovel.ack_mode == AckMode::no_ack) {
    keys.refuse(fmt::format("Cannot specify 'no-ack' and numerical '{}'", key));
  }
}

std::string read_publish_properties(Keys& outer) {
  const std::string_view key = outer.either("dest-publish-properties", "publish-properties");
  const boost::json::value* value = outer.find(key);
  if (value == nullptr) return {};
  Keys keys(*value);
  amqp::Properties properties;
  std::array<std::optional<std::string>, amqp::kTextProperties.size()> texts;
  for (std::size_t at = 0; at < texts.size(); ++at) {
    const auto [name, member] = amqp::kTextProperties[at];
    properties.*member = texts[at] = keys.text(name);
  }
  properties.delivery_mode = keys.integer("delivery_mode", 1, 2);
  properties.priority = keys.integer("priority", 0, UINT8_MAX);
  properties.timestamp = keys.integer("timestamp", 0, INT64_MAX);
  if (properties.expiration && !broker::parse_expiration(*properties.expiration)) {
    keys.refuse("expiration", "whole milliseconds, as a string");
  }
  if (const auto valid = keys.finish(); !valid) {
    outer.refuse(fmt::format("invalid '{}': {}", key, valid.error()));
  }
  return encode_properties(properties);
}

}  // namespace

Parsed<ShovelDefinition> ShovelDefinition::parse(const boost::json::value& value) {
  Keys keys(value);
  ShovelDefinition shovel{read_side(keys, kSourceKeys), read_side(keys, kTargetKeys),
                          keys.ack_mode(), keys.reconnect_delay(),
                          keys.prefetch(keys.either("src-prefetch-count", "prefetch-count"))};
  read_delete_after(keys, shovel);
  shovel.consumer_tag = keys.name("src-consumer-name");
  shovel.adds_forward_headers =
      keys.flag(keys.either("dest-add-forward-headers", "add-forward-headers")) == true;
  shovel.adds_timestamp_header =
      keys.flag(keys.either("dest-add-timestamp-header", "add-timestamp-header")) == true;

  if (shovel.source.protocol != "amqp10") {
    shovel.consumer_arguments = keys.table("src-consumer-args");
    if (shovel.source.queue.empty() && shovel.source.exchange.value_or("").empty()) {
      keys.refuse("Must specify 'src-exchange' or 'src-queue'");
    }
  }
  if (shovel.target.protocol == "amqp10") {
    for (const auto* key :
         {"dest-application-properties", "dest-message-annotations", "dest-properties"}) {
      (void)keys.table(key);
    }
  } else {
    shovel.publish_properties = read_publish_properties(keys);
    if (shovel.target.queue.empty() && !shovel.target.queue_arguments.empty()) {
      keys.refuse("'dest-queue-args' needs a 'dest-queue'");
    }
  }
  return keys.finish().map([&] { return std::move(shovel); });
}

}  // namespace waybill::links
