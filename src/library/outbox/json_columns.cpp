#include "library/outbox/json_columns.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "library/client/convert.h"
#include "wire/amqp091/json_table.h"
#include "wire/amqp091/names.h"

namespace waybill::outbox {
namespace {

namespace json = boost::json;

struct TextProperty {
  std::string_view name;
  std::string Message::* member;
  bool has_column = false;
};

constexpr std::array<TextProperty, 9> kTextProperties{{
    {"message_id", &Message::message_id, true},
    {"content_type", &Message::content_type, true},
    {"content_encoding", &Message::content_encoding},
    {"correlation_id", &Message::correlation_id},
    {"reply_to", &Message::reply_to},
    {"expiration", &Message::expiration},
    {"type", &Message::type},
    {"user_id", &Message::user_id},
    {"app_id", &Message::app_id},
}};

template <typename... Args>
[[noreturn]] void malformed(fmt::format_string<Args...> format, Args&&... args) {
  throw std::invalid_argument(fmt::format(format, std::forward<Args>(args)...));
}

json::object parse_object(std::string_view column, std::string_view text) {
  json::error_code error;
  json::value parsed = json::parse(text, error);
  if (error) {
    malformed("{} is not valid JSON: {}", column, error.message());
  }
  if (parsed.is_null()) {
    return {};
  }
  if (!parsed.is_object()) {
    malformed("{} must be a JSON object", column);
  }
  return std::move(parsed.get_object());
}

/// Reads the text back, so that what the relay would refuse is refused to the caller instead.
std::string serialize_object(std::string_view column, const json::object& object) {
  if (object.empty()) {
    return {};
  }
  std::string text = json::serialize(object);
  parse_object(column, text);
  return text;
}

json::object to_json(const Table& table);

json::value to_json(std::string_view name, const Value& value) {
  if (const auto* text = value.get<std::string>()) {
    return json::string(*text);
  }
  if (const auto* integer = value.get<std::int64_t>()) {
    return *integer;
  }
  if (const auto* flag = value.get<bool>()) {
    return *flag;
  }
  if (const auto* real = value.get<double>(); real != nullptr && std::isfinite(*real)) {
    return *real;
  }
  if (const auto* table = value.get<Table>()) {
    return to_json(*table);
  }
  if (const auto* items = value.get<Array>()) {
    json::array array;
    for (const Value& item : *items) {
      array.push_back(to_json(name, item));
    }
    return array;
  }
  if (value.get<std::monostate>() == nullptr) {
    malformed("header '{}' has a type that JSON cannot hold", name);
  }
  return nullptr;
}

json::object to_json(const Table& table) {
  json::object object;
  for (const auto& [name, value] : table) {
    object[name] = to_json(name, value);
  }
  return object;
}

std::int64_t integer_up_to(std::int64_t most, std::string_view name, const json::value& value) {
  if (!value.is_int64() || value.get_int64() < 0 || value.get_int64() > most) {
    malformed("property '{}' must be an integer from 0 to {}", name, most);
  }
  return value.get_int64();
}

void read_property(std::string_view name, const json::value& value, Message& message) {
  const auto* text = std::ranges::find(kTextProperties, name, &TextProperty::name);
  if (text != kTextProperties.end()) {
    if (!value.is_string() && !value.is_int64()) {
      malformed("property '{}' must be a string", name);
    }
    message.*text->member =
        value.is_string() ? std::string(value.get_string()) : std::to_string(value.get_int64());
  } else if (name == "priority") {
    message.priority = static_cast<std::uint8_t>(integer_up_to(255, name, value));
  } else if (name == "timestamp") {
    const auto most = std::numeric_limits<std::int64_t>::max();
    message.timestamp = Timestamp(std::chrono::seconds(integer_up_to(most, name, value)));
  } else if (name != "delivery_mode") {  // Always persistent.
    malformed("properties has the unknown name '{}'; names are snake_case, such as correlation_id",
              name);
  }
}

}  // namespace

std::string write_headers(const Message& message) {
  json::object headers = to_json(message.headers);
  if (!message.schedule_key.empty()) {
    headers[amqp::header::kScheduleKey] = message.schedule_key;
  }
  return serialize_object("headers", headers);
}

std::string write_properties(const Message& message) {
  json::object properties;
  for (const TextProperty& text : kTextProperties) {
    if (!text.has_column && !(message.*text.member).empty()) {
      properties[text.name] = message.*text.member;
    }
  }
  if (message.priority) {
    properties["priority"] = *message.priority;
  }
  if (message.timestamp) {
    properties["timestamp"] = message.timestamp->time_since_epoch().count();
  }
  return serialize_object("properties", properties);
}

void read_headers(std::string_view json, Message& message) {
  if (json.empty()) {
    return;
  }
  const auto table =
      amqp::table_from_json(parse_object("headers", json), amqp::FieldOrder::as_written);
  if (!table) {
    malformed("headers: {}", table.error());
  }
  message.headers = client::to_table(amqp::Table(*table));
}

void read_properties(std::string_view json, Message& message) {
  if (json.empty()) {
    return;
  }
  for (const auto& field : parse_object("properties", json)) {
    if (!field.value().is_null()) {
      read_property(field.key(), field.value(), message);
    }
  }
}

}  // namespace waybill::outbox
