#include "broker/queues/death.h"

#include "broker/routing/directives.h"
#include "wire/amqp091/names.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

std::string_view text_in(amqp::Table table, std::string_view name) {
  return table.find(name).value_or(amqp::Value()).as_string().value_or("");
}

amqp::Array array_in(amqp::Table table, std::string_view name) {
  return table.find(name).value_or(amqp::Value()).as_array().value_or(amqp::Array());
}

amqp::Array deaths_in(const amqp::Properties& properties) {
  return array_in(properties.headers.value_or(amqp::Table()), amqp::header::kDeath);
}

bool is_by_consumer(amqp::Table death) {
  const std::string_view reason = text_in(death, "reason");
  return reason == name_of(Reason::rejected) || reason == name_of(Reason::delivery_limit);
}

std::int64_t laps_of(amqp::Table death) {
  return death.find("count").value_or(amqp::Value()).as_integer().value_or(0);
}

amqp::TableBuilder first_lap(const Message& message, const amqp::Properties& properties,
                             std::string_view queue, Reason reason, WallTime now) {
  amqp::ArrayBuilder keys;
  keys.add(message.routing_key);
  for (const auto key : array_in(properties.headers.value_or(amqp::Table()), "CC")) {
    if (key.type == amqp::FieldType::string && !message.has(Message::kRekeyed)) keys.add(key);
  }
  const auto seconds = floor<std::chrono::seconds>(now).time_since_epoch().count();
  amqp::TableBuilder death;
  death.add("count", std::int64_t{1})
      .add("reason", name_of(reason))
      .add("queue", queue)
      .add("time", amqp::Timestamp{static_cast<std::uint64_t>(seconds)})
      .add("exchange", message.exchange)
      .add("routing-keys", keys.view());
  if (properties.expiration) death.add("original-expiration", *properties.expiration);
  return death;
}

amqp::TableBuilder next_lap(amqp::Table earlier) {
  amqp::TableBuilder death;
  death.add("count", laps_of(earlier) + 1).add_all_except(earlier, "count");
  return death;
}

}  // namespace

std::string record_death(const Message& message, std::string_view queue, Reason reason,
                         WallTime now) {
  amqp::Properties properties = message.parsed();
  const bool died_before = message.has(Message::kOwnDeaths);
  const amqp::Array history = died_before ? deaths_in(properties) : amqp::Array();
  const auto is_this_death = [&](const amqp::Value& death) {
    return text_in(amqp::Table(death.raw), "queue") == queue &&
           text_in(amqp::Table(death.raw), "reason") == name_of(reason);
  };
  amqp::ArrayBuilder deaths;
  for (const auto death : history) {
    if (is_this_death(death)) deaths.add(next_lap(amqp::Table(death.raw)).view());
  }
  if (deaths.empty()) deaths.add(first_lap(message, properties, queue, reason, now).view());
  for (const auto death : history) {
    if (!is_this_death(death)) deaths.add(death);
  }

  amqp::TableBuilder headers;
  for (const amqp::Field field : properties.headers.value_or(amqp::Table())) {
    const bool rewritten = field.name == amqp::header::kDeath ||
                           field.name.starts_with("x-last-death-") ||
                           (!died_before && field.name.starts_with("x-first-death-"));
    if (!rewritten) headers.add(field);
  }
  headers.add(amqp::header::kDeath, deaths.view());
  if (!died_before) {
    headers.add("x-first-death-exchange", message.exchange)
        .add(amqp::header::kFirstDeathQueue, queue)
        .add("x-first-death-reason", name_of(reason));
  }
  headers.add("x-last-death-exchange", message.exchange)
      .add(amqp::header::kLastDeathQueue, queue)
      .add("x-last-death-reason", name_of(reason));
  properties.headers = headers.view();
  properties.expiration.reset();
  return encode_properties(properties);
}

[[gnu::noinline]] bool would_cycle(const amqp::Properties& properties, std::string_view queue) {
  for (const auto value : deaths_in(properties)) {
    const amqp::Table death(value.raw);
    if (text_in(death, "reason") == name_of(Reason::rejected)) return false;
    if (text_in(death, "queue") == queue) return true;
  }
  return false;
}

std::uint32_t deaths_by_consumers(const Message& message) {
  std::uint32_t count = 0;
  for (const auto value : deaths_in(message.parsed())) {
    const amqp::Table death = value.as_table().value_or(amqp::Table());
    if (is_by_consumer(death)) count += static_cast<std::uint32_t>(laps_of(death));
  }
  return count;
}

std::optional<Death> death_to_undo(const amqp::Properties& properties, std::string_view now_in) {
  const amqp::Array deaths = deaths_in(properties);
  auto death = deaths.empty() ? std::nullopt : (*deaths.begin()).as_table();
  for (const auto value : deaths) {
    const amqp::Table entry = value.as_table().value_or(amqp::Table());
    if (text_in(entry, "queue") == now_in) continue;
    if (is_by_consumer(entry)) {
      death = value.as_table();
      break;
    }
  }
  if (!death) return std::nullopt;
  const amqp::Array keys = array_in(*death, "routing-keys");
  const auto key = keys.empty() ? "" : (*keys.begin()).as_string().value_or("");
  // A publisher may have written the header, so its names may be of any length.
  return Death{text_in(*death, "queue"), amqp::clip_to_short_string(text_in(*death, "exchange")),
               amqp::clip_to_short_string(key), text_in(*death, "reason"),
               death->find("time").value_or(amqp::Value()).as_timestamp()};
}

std::optional<Address> original_address(const amqp::Properties& properties) {
  const auto text_of = [&](std::string_view name) {
    return find_header(properties, name).value_or(amqp::Value()).as_string();
  };
  const auto exchange = text_of(header::kOriginalExchange);
  const auto key = text_of(header::kOriginalRoutingKey);
  return exchange && key ? std::optional(Address{*exchange, *key}) : std::nullopt;
}

bool has_failed_elsewhere(const amqp::Properties& properties, std::string_view now_in) {
  const auto death = death_to_undo(properties, now_in);
  if (!death) return original_address(properties).has_value();
  return death->queue != now_in && death->reason != name_of(Reason::expired);
}

}  // namespace waybill::broker
