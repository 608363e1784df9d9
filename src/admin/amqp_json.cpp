#include "admin/amqp_json.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "admin/encoding.h"
#include "admin/refusal.h"
#include "base/units.h"
#include "wire/amqp091/json_table.h"

namespace waybill::admin {

using amqp::kTextProperties;
using amqp::Properties;

json::value to_json(const amqp::Value& value) {
  if (const auto text = value.as_string()) {
    return json::string(as_text(*text));
  }
  if (const auto integer = value.as_integer()) {
    return *integer;
  }
  if (const auto number = value.as_double(); number && std::isfinite(*number)) {
    return *number;
  }
  if (const auto flag = value.as_bool()) {
    return *flag;
  }
  if (const auto seconds = value.as_timestamp()) {
    return *seconds;
  }
  if (const auto table = value.as_table()) {
    return to_json(*table);
  }
  if (const auto array = value.as_array()) {
    json::array items;
    for (const amqp::Value item : *array) {
      items.push_back(to_json(item));
    }
    return items;
  }
  return nullptr;
}

json::object to_json(amqp::Table table) {
  json::object object;
  for (const amqp::Field field : table) {
    object.emplace(as_text(field.name), to_json(field.value));
  }
  return object;
}

json::object to_json(const Properties& properties) {
  json::object object;
  for (const auto& [name, member] : kTextProperties) {
    if (properties.*member) {
      object[name] = as_text(*(properties.*member));
    }
  }
  const auto add_number = [&](std::string_view name, const auto& number) {
    if (number) {
      object[name] = std::uint64_t{*number};
    }
  };
  add_number("delivery_mode", properties.delivery_mode);
  add_number("priority", properties.priority);
  add_number("timestamp", properties.timestamp);
  if (properties.headers) {
    object["headers"] = to_json(*properties.headers);
  }
  return object;
}

std::string table_from(const json::object& object) {
  std::string table = or_refuse(amqp::table_from_json(object, amqp::FieldOrder::by_name));
  if (table.size() > kValueBytesMax) {
    throw bad_request(
        "arguments, headers or a policy's keys take more than {}, which fits no frame",
        format_bytes(kValueBytesMax));
  }
  return table;
}

std::string properties_from(const json::object& object) {
  const Fields fields(object);
  Properties properties;
  std::vector<std::string> texts;
  texts.reserve(kTextProperties.size());
  for (const auto& [name, member] : kTextProperties) {
    if (fields.find(name) != nullptr) {
      properties.*member = texts.emplace_back(fields.name(name));
    }
  }
  const auto read_number = [&](std::string_view name, auto& number, std::int64_t most) {
    if (fields.find(name) != nullptr) {
      number = fields.integer(name, 0, most);
    }
  };
  read_number("delivery_mode", properties.delivery_mode, UINT8_MAX);
  read_number("priority", properties.priority, UINT8_MAX);
  read_number("timestamp", properties.timestamp, INT64_MAX);
  const std::string headers = table_from(fields.object("headers"));
  if (fields.find("headers") != nullptr) {
    properties.headers = amqp::Table(headers);
  }
  return encode_properties(properties);
}

std::optional<std::string_view> payload_text(std::string_view body, std::size_t total_bytes) {
  // A cut may have left up to three bytes of a last character.
  std::size_t spare = body.size() < total_bytes ? std::min<std::size_t>(3, body.size()) : 0;
  for (; !is_utf8(body); body.remove_suffix(1)) {
    if (spare-- == 0) return std::nullopt;
  }
  return body;
}

void add_payload(json::object& item, std::string_view body, std::size_t total_bytes,
                 bool always_base64) {
  const auto text = always_base64 ? std::nullopt : payload_text(body, total_bytes);
  item["payload_bytes"] = total_bytes;
  item["payload_encoding"] = text ? "string" : "base64";
  item["payload"] = text ? json::string(*text) : json::string(to_base64(body));
}

}  // namespace waybill::admin
