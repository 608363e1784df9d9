#pragma once

#include <string>
#include <string_view>

#include "admin/fields.h"
#include "wire/amqp091/properties.h"
#include "wire/amqp091/table.h"

/// AMQP's tables and properties as the management API spells them. What AMQP cannot carry is thrown
/// as a `Refusal`.
namespace waybill::admin {

/// Bytes that are not UTF-8 become escapes, so the result is always valid JSON.
[[nodiscard]] json::value to_json(const amqp::Value& value);
[[nodiscard]] json::object to_json(amqp::Table table);
[[nodiscard]] json::object to_json(const amqp::Properties& properties);

/// The bytes that `amqp::Table` reads. Fields are sorted by name, so equal objects give equal
/// bytes.
[[nodiscard]] std::string table_from(const json::object& object);

/// The wire form.
[[nodiscard]] std::string properties_from(const json::object& object);

/// The body as text, if it is UTF-8. `body` may be just the start of the `total_bytes`; text is cut
/// between characters.
[[nodiscard]] std::optional<std::string_view> payload_text(std::string_view body,
                                                           std::size_t total_bytes);

/// Sets `payload`, `payload_encoding` and `payload_bytes`.
void add_payload(json::object& item, std::string_view body, std::size_t total_bytes,
                 bool always_base64);

}  // namespace waybill::admin
