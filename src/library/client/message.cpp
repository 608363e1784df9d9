#include "waybill/message.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <stdexcept>

#include "base/check.h"
#include "library/client/convert.h"

namespace waybill {

Table::Table(std::initializer_list<Entry> entries) : entries_(entries) {}
Table::Table(std::vector<Entry> entries) : entries_(std::move(entries)) {}

void Table::set(std::string_view name, Value value) {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  if (found == entries_.end()) {
    entries_.emplace_back(name, std::move(value));
  } else {
    found->second = std::move(value);
  }
}

void Table::erase(std::string_view name) {
  std::erase_if(entries_, [name](const Entry& entry) { return entry.first == name; });
}

const Value* Table::find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  return found == entries_.end() ? nullptr : &found->second;
}

bool Table::empty() const { return entries_.empty(); }
std::vector<Table::Entry>::const_iterator Table::begin() const { return entries_.begin(); }
std::vector<Table::Entry>::const_iterator Table::end() const { return entries_.end(); }
bool Table::operator==(const Table& other) const { return entries_ == other.entries_; }
bool Value::operator==(const Value& other) const { return value_ == other.value_; }

std::string unique_id() {
  std::array<std::uint64_t, 2> bits{};
  check(getentropy(bits.data(), sizeof bits) == 0, "the system gives random bytes");
  return fmt::format("{:016x}{:016x}", bits[0], bits[1]);
}

namespace client {
namespace {

void add_fields_at(int depth, amqp::TableBuilder& builder, const Table& table);

/// Calls `add` with the value in a form that the codec's builders take.
template <typename Add>
void encode_value(int depth, const Value& value, const Add& add);

std::string encode_array(int depth, const Array& values) {
  amqp::ArrayBuilder builder;
  for (const Value& item : values) {
    encode_value(depth, item, [&](const auto& encoded) { builder.add(encoded); });
  }
  return builder.release();
}

template <typename Add>
void encode_value(int depth, const Value& value, const Add& add) {
  if (const auto* text = value.get<std::string>()) {
    add(std::string_view(*text));
  } else if (const auto* integer = value.get<std::int64_t>()) {
    add(*integer);
  } else if (const auto* flag = value.get<bool>()) {
    add(*flag);
  } else if (const auto* real = value.get<double>()) {
    add(*real);
  } else if (const auto* bytes = value.get<Bytes>()) {
    add(amqp::Value{amqp::FieldType::bytes,
                    {reinterpret_cast<const char*>(bytes->data()), bytes->size()}});
  } else if (const auto* time = value.get<Timestamp>()) {
    add(amqp::Timestamp{static_cast<std::uint64_t>(time->time_since_epoch().count())});
  } else if (const auto* decimal = value.get<Decimal>()) {
    std::array<char, 5> raw{static_cast<char>(decimal->scale)};
    amqp::store(raw.data() + 1, decimal->digits);
    add(amqp::Value{amqp::FieldType::decimal, {raw.data(), raw.size()}});
  } else if (value.get<std::monostate>() != nullptr) {
    add(amqp::Value{});
  } else if (depth >= amqp::kTableNestingDefault) {
    throw std::invalid_argument(fmt::format("tables are nested more than {} deep", depth));
  } else if (const auto* array = value.get<Array>()) {
    add(amqp::Array(encode_array(depth + 1, *array)));
  } else {
    amqp::TableBuilder nested;
    add_fields_at(depth + 1, nested, *value.get<Table>());
    add(nested.view());
  }
}

void add_fields_at(int depth, amqp::TableBuilder& builder, const Table& table) {
  for (const Table::Entry& entry : table) {
    require_short("the name of a header or argument", entry.first);
    encode_value(depth, entry.second,
                 [&](const auto& encoded) { builder.add(entry.first, encoded); });
  }
}

Table decode_table(int depth, amqp::Table table);

Value decode_value(int depth, const amqp::Value& value) {
  using Type = amqp::FieldType;
  const std::string_view raw = value.raw;
  switch (value.type) {
    case Type::none:
      return {};
    case Type::boolean:
      return *value.as_bool();
    case Type::float32:
    case Type::float64:
      return *value.as_double();
    case Type::decimal:
      return Decimal{static_cast<std::uint8_t>(raw[0]), amqp::load<std::uint32_t>(&raw[1])};
    case Type::string:
      return std::string(raw);
    case Type::bytes: {
      const auto* first = reinterpret_cast<const std::byte*>(raw.data());
      return Bytes(first, first + raw.size());
    }
    case Type::timestamp:
      return Timestamp(std::chrono::seconds(*value.as_timestamp()));
    case Type::table:
      return depth < amqp::kTableNestingDefault ? decode_table(depth + 1, amqp::Table(raw))
                                                : Value();
    case Type::array: {
      if (depth >= amqp::kTableNestingDefault) {
        return {};
      }
      Array items;
      for (const amqp::Value item : amqp::Array(raw)) {
        items.push_back(decode_value(depth + 1, item));
      }
      return items;
    }
    default:
      return *value.as_integer();
  }
}

Table decode_table(int depth, amqp::Table table) {
  std::vector<Table::Entry> entries;
  for (const amqp::Field field : table) {
    entries.emplace_back(field.name, decode_value(depth, field.value));
  }
  return Table(std::move(entries));
}

bool is_expiration(std::string_view text) {
  constexpr std::uint64_t kTenYearsMs = 315'360'000'000;
  std::uint64_t milliseconds = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), milliseconds);
  return failure == std::errc() && end == text.end() && milliseconds <= kTenYearsMs;
}

struct TextProperty {
  std::string_view name;
  std::string Message::* owned;
  std::optional<std::string_view> amqp::Properties::* viewed;
};

constexpr std::array<TextProperty, 9> kTextProperties{{
    {"message_id", &Message::message_id, &amqp::Properties::message_id},
    {"content_type", &Message::content_type, &amqp::Properties::content_type},
    {"correlation_id", &Message::correlation_id, &amqp::Properties::correlation_id},
    {"reply_to", &Message::reply_to, &amqp::Properties::reply_to},
    {"expiration", &Message::expiration, &amqp::Properties::expiration},
    {"content_encoding", &Message::content_encoding, &amqp::Properties::content_encoding},
    {"type", &Message::type, &amqp::Properties::type},
    {"user_id", &Message::user_id, &amqp::Properties::user_id},
    {"app_id", &Message::app_id, &amqp::Properties::app_id},
}};

}  // namespace

void require_short(std::string_view what, std::string_view text) {
  if (text.size() > amqp::kShortStringMax) {
    throw std::invalid_argument(
        fmt::format("{} is longer than {} bytes", what, amqp::kShortStringMax));
  }
}

void add_fields(amqp::TableBuilder& builder, const Table& table) {
  add_fields_at(1, builder, table);
}

Table to_table(amqp::Table table) { return decode_table(1, table); }

amqp::Properties view_of(const Message& message) {
  amqp::Properties properties;
  for (const TextProperty& property : kTextProperties) {
    if (const std::string& text = message.*property.owned; !text.empty()) {
      require_short(property.name, text);
      properties.*property.viewed = text;
    }
  }
  if (!message.expiration.empty() && !is_expiration(message.expiration)) {
    throw std::invalid_argument("expiration must be whole milliseconds, up to ten years");
  }
  if (message.persistent) {
    properties.delivery_mode = amqp::kDeliveryModePersistent;
  }
  properties.priority = message.priority;
  if (message.timestamp) {
    properties.timestamp = message.timestamp->time_since_epoch().count();
  }
  return properties;
}

void assign_properties(Message& message, const amqp::Properties& properties) {
  for (const TextProperty& property : kTextProperties) {
    if (const auto& text = properties.*property.viewed) {
      message.*property.owned = *text;
    } else {
      (message.*property.owned).clear();
    }
  }
  message.persistent = properties.persistent();
  message.priority = properties.priority;
  message.timestamp.reset();
  if (properties.timestamp) {
    message.timestamp = Timestamp(std::chrono::seconds(*properties.timestamp));
  }
}

}  // namespace client
}  // namespace waybill
