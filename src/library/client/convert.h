#pragma once

#include "waybill/message.h"
#include "wire/amqp091/properties.h"
#include "wire/amqp091/table_builder.h"

/// Between the public types, which own their data, and the codec's views.
namespace waybill::client {

/// Throws `std::invalid_argument`, naming `what`, if AMQP cannot carry `text` as a name.
void require_short(std::string_view what, std::string_view text);

/// Throws `std::invalid_argument` for a name that is too long or nesting that is too deep.
void add_fields(amqp::TableBuilder& builder, const Table& table);

/// Whatever is nested past the codec's limit reads as null.
[[nodiscard]] Table to_table(amqp::Table table);

/// Views of all the message's properties but the headers. Throws `std::invalid_argument`.
[[nodiscard]] amqp::Properties view_of(const Message& message);

/// Sets all the message's properties but the headers.
void assign_properties(Message& message, const amqp::Properties& properties);

}  // namespace waybill::client
