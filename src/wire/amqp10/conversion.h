#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "wire/amqp091/table.h"
#include "wire/amqp10/value.h"
#include "wire/amqp10/writer.h"

/// How the values, headers and ids of one protocol read in the other. docs/amqp10.md has the
/// rules. A compound value must have been validated, which bounds the depth of these calls.
namespace waybill::amqp10 {

/// The AMQP 0-9-1 `type` of a message whose payload is encoded body sections.
inline constexpr std::string_view kEncodedBodyType = "amqp-1.0";

namespace annotation {
inline constexpr std::string_view kExchange = "x-exchange";
inline constexpr std::string_view kRoutingKey = "x-routing-key";
inline constexpr std::string_view kType = "x-basic-type";
inline constexpr std::string_view kCc = "x-cc";
inline constexpr std::string_view kDeaths = "x-opt-deaths";
}  // namespace annotation

// To AMQP 0-9-1. Each adds one field to a table's bytes, or else nothing and returns false.

bool add_field(Buffer& table, std::string_view name, const Value& value);
bool add_annotation(Buffer& table, const Entry& annotation);
bool add_application_property(Buffer& table, const Entry& property);

/// A message id or correlation id as a short string, which may be kept in `storage`. One that has
/// no such form becomes the field `name` of `table`.
[[nodiscard]] std::optional<std::string_view> id_as_text(const Value& id, std::string& storage,
                                                         Buffer& table, std::string_view name);
/// A reply address as the name of its queue, if it is one. `storage` as above.
[[nodiscard]] std::optional<std::string_view> reply_queue(std::string_view address,
                                                          std::string& storage);

// From AMQP 0-9-1.

/// Whether that header is a message annotation, and not an application property.
[[nodiscard]] inline bool is_annotation(std::string_view header) {
  return header.starts_with("x-") || header == "CC";
}

[[nodiscard]] std::int64_t milliseconds_of(std::uint64_t seconds);
void write_converted(Writer& writer, const amqp::Value& value);
/// Writes a key and a value, or nothing. With `own_deaths`, the broker wrote the `x-death`.
void write_annotation(Writer& writer, const amqp::Field& header, bool own_deaths);
void write_id(Writer& writer, std::optional<std::string_view> id);
[[nodiscard]] std::string queue_address(std::string_view queue);

}  // namespace waybill::amqp10
