#include "wire/amqp10/conversion.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/url/encode.hpp>
#include <boost/url/pct_string_view.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <charconv>

#include "base/text.h"
#include "wire/amqp091/names.h"

namespace waybill::amqp10 {
namespace {

using amqp::FieldType;

constexpr std::string_view kQueuesPrefix = "/queues/";
constexpr std::string_view kUuidPrefix = "urn:uuid:";
constexpr std::size_t kUuidBytes = 16;

/// Whether a UUID's text has a dash before that byte.
constexpr bool starts_uuid_group(std::size_t byte) {
  return byte >= 4 && byte <= 10 && byte % 2 == 0;
}

void spell_uuid(std::string_view bytes, std::string& text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  text = kUuidPrefix;
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    const auto byte = static_cast<unsigned char>(bytes[index]);
    if (starts_uuid_group(index)) text += '-';
    text += kDigits[byte >> 4U];
    text += kDigits[byte & 15U];
  }
}

std::optional<std::array<char, kUuidBytes>> uuid_in(std::string_view text) {
  if (text.size() != kUuidPrefix.size() + (2 * kUuidBytes) + 4 || !text.starts_with(kUuidPrefix)) {
    return std::nullopt;
  }
  std::array<char, kUuidBytes> bytes{};
  const char* at = text.data() + kUuidPrefix.size();
  for (std::size_t index = 0; index < kUuidBytes; ++index, at += 2) {
    std::uint8_t byte = 0;
    if (starts_uuid_group(index) && *at++ != '-') return std::nullopt;
    if (std::from_chars(at, at + 2, byte, 16).ptr != at + 2) return std::nullopt;
    bytes[index] = static_cast<char>(byte);
  }
  return bytes;
}

/// Writes AMQP 0-9-1's values straight to a buffer, at any depth.
class FieldWriter {
 public:
  explicit FieldWriter(Buffer& out) : out_(out), bytes_(out) {}

  bool field(std::string_view name, const Value& value) {
    if (name.size() > amqp::kShortStringMax) return false;
    const std::size_t start = out_.size();
    bytes_.short_string(name);
    if (item(value)) return true;
    out_.truncate(start);
    return false;
  }

  /// `x-opt-deaths` as `x-death`.
  void deaths(const Items& deaths) {
    bytes_.short_string(amqp::header::kDeath);
    nested(FieldType::array, [&] {
      for (const Value death : deaths) {
        if (const auto map = death.as_map()) nested(FieldType::table, [&] { death_fields(*map); });
      }
    });
  }

 private:
  void death_fields(const Map& death) {
    for (const auto& [key, value] : death) {
      const std::string_view name = key.as_text().value_or("");
      if (name == "ttl") {
        const std::string digits = std::to_string(value.as_unsigned().value_or(0));
        field("original-expiration", {Code::string8, digits});
      } else if (name != "last-time") {
        field(name == "first-time" ? "time" : name, value);
      }
    }
  }

  bool number(FieldType type, std::unsigned_integral auto bits) {
    bytes_.u8(static_cast<std::uint8_t>(type));
    bytes_.integer(bits);
    return true;
  }
  bool same_bytes(FieldType type, std::string_view raw) {
    bytes_.u8(static_cast<std::uint8_t>(type));
    has_length_prefix(type) ? bytes_.long_string(raw) : bytes_.bytes(raw);
    return true;
  }
  bool nested(FieldType type, auto&& write_items) {
    number(type, std::uint32_t{0});
    const std::size_t start = out_.size();
    write_items();
    amqp::store(out_.data() + start - 4, static_cast<std::uint32_t>(out_.size() - start));
    return true;
  }

  bool item(const Value& value) {
    if (value.is_described()) return false;
    switch (value.code) {
      using enum Code;
      case null:
        return same_bytes(FieldType::none, "");
      case true0:
      case false0:
      case boolean:
        return number(FieldType::boolean, static_cast<std::uint8_t>(*value.as_bool()));
      case ubyte:
        return same_bytes(FieldType::uint8, value.raw);
      case byte:
        return same_bytes(FieldType::int8, value.raw);
      case ushort:
        return same_bytes(FieldType::uint16, value.raw);
      case short16:
        return same_bytes(FieldType::int16, value.raw);
      case uint0:
      case uint8:
      case uint32:
        return number(FieldType::uint32, *value.as_uint());
      case int8:
      case int32:
        return number(FieldType::int32, static_cast<std::uint32_t>(*value.as_integer()));
      case ulong0:
      case ulong8:
      case ulong64:
        return number(FieldType::int64, *value.as_unsigned());
      case long8:
      case long64:
        return number(FieldType::int64, static_cast<std::uint64_t>(*value.as_integer()));
      case float32:
        return same_bytes(FieldType::float32, value.raw);
      case float64:
        return same_bytes(FieldType::float64, value.raw);
      case timestamp:
        return number(FieldType::timestamp,
                      static_cast<std::uint64_t>(*value.as_timestamp() / 1000));
      default:
        return sized_item(value);
    }
  }

  bool sized_item(const Value& value) {
    if (value.as_text() || value.as_binary()) return same_bytes(FieldType::string, value.raw);
    if (value.code == Code::uuid) {
      std::string text;
      spell_uuid(value.raw, text);
      return same_bytes(FieldType::string, text);
    }
    if (const auto map = value.as_map()) {
      return nested(FieldType::table, [&] {
        for (const auto& [key, inner] : *map) {
          if (key.as_text() || key.as_binary()) field(key.raw, inner);
        }
      });
    }
    if (!value.as_list() && !value.as_array()) return false;
    return nested(FieldType::array, [&] {
      for (const Value inner : Items(value)) item(inner);
    });
  }

  Buffer& out_;
  amqp::Writer<Buffer> bytes_;
};

void write_text_or_binary(Writer& writer, std::string_view bytes) {
  const bool is_text = bytes.find('\0') == std::string_view::npos && is_utf8(bytes);
  is_text ? writer.string(bytes) : writer.binary(bytes);
}

void write_death(Writer& writer, amqp::Table death) {
  const auto field = [&death](std::string_view name) {
    return death.find(name).value_or(amqp::Value());
  };
  const std::int64_t time = milliseconds_of(field("time").as_timestamp().value_or(0));
  writer.symbol("queue").string(field("queue").raw);
  writer.symbol("reason").symbol(field("reason").raw);
  writer.symbol("count").ulong(static_cast<std::uint64_t>(field("count").as_integer().value_or(0)));
  writer.symbol("first-time").timestamp(time).symbol("last-time").timestamp(time);
  writer.symbol("exchange").string(field("exchange").raw);
  writer.symbol("routing-keys").array(Code::string32, [&] {
    for (const amqp::Value key : field("routing-keys").as_array().value_or(amqp::Array())) {
      writer.string(key.raw);
    }
  });
  const std::string_view digits = field("original-expiration").raw;
  std::uint32_t ttl = UINT32_MAX;
  std::from_chars(digits.begin(), digits.end(), ttl);
  if (!digits.empty()) writer.symbol("ttl").uint(ttl);
}

}  // namespace

bool add_field(Buffer& table, std::string_view name, const Value& value) {
  return FieldWriter(table).field(name, value);
}

bool add_annotation(Buffer& table, const Entry& annotation) {
  const auto& [key, value] = annotation;
  const std::string_view name = key.as_text().value_or("");
  if (!name.starts_with("x-") || name.starts_with("x-basic-") || name == annotation::kExchange ||
      name == annotation::kRoutingKey || name == amqp::header::kDeath) {
    return false;
  }
  if (name == annotation::kDeaths) {
    const auto deaths = value.as_array() ? value.as_array() : value.as_list();
    if (deaths) FieldWriter(table).deaths(*deaths);
    return deaths.has_value();
  }
  // AMQP 0-9-1's timestamps have no milliseconds.
  if (name == amqp::header::kDeliveryTime && value.as_timestamp()) {
    return add_field(table, name, {Code::long64, value.raw});
  }
  return add_field(table, name == annotation::kCc ? "CC" : name, value);
}

bool add_application_property(Buffer& table, const Entry& property) {
  const auto name = property.key.as_text();
  // As headers, these two would route.
  return name && name != "CC" && name != "BCC" && add_field(table, *name, property.value);
}

std::optional<std::string_view> id_as_text(const Value& id, std::string& storage, Buffer& table,
                                           std::string_view name) {
  if (id.as_text() && id.raw.size() <= amqp::kShortStringMax) return id.raw;
  if (const auto number = id.as_unsigned()) return storage = fmt::format_int(*number).c_str();
  if (id.code == Code::uuid) {
    spell_uuid(id.raw, storage);
    return storage;
  }
  if (id.as_text() || id.as_binary()) {
    amqp::Writer bytes(table);
    bytes.short_string(name);
    bytes.u8(static_cast<std::uint8_t>(id.as_text() ? FieldType::string : FieldType::bytes));
    bytes.long_string(id.raw);
  }
  return std::nullopt;
}

std::optional<std::string_view> reply_queue(std::string_view address, std::string& storage) {
  if (address.starts_with(kQueuesPrefix)) {
    const auto encoded = boost::urls::make_pct_string_view(address.substr(kQueuesPrefix.size()));
    if (!encoded) return std::nullopt;
    address = storage = encoded->decode();
  }
  return address.size() <= amqp::kShortStringMax ? std::optional(address) : std::nullopt;
}

std::int64_t milliseconds_of(std::uint64_t seconds) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(seconds, INT64_MAX / 1000)) * 1000;
}

void write_converted(Writer& writer, const amqp::Value& value) {
  const auto copy_as = [&](Code code) -> Writer& { return writer.value({code, value.raw}); };
  switch (value.type) {
    using enum FieldType;
    case boolean:
      return void(writer.boolean(*value.as_bool()));
    case int8:
      return void(copy_as(Code::byte));
    case uint8:
      return void(copy_as(Code::ubyte));
    case int16:
      return void(copy_as(Code::short16));
    case uint16:
      return void(copy_as(Code::ushort));
    case int32:
      return void(writer.int32(static_cast<std::int32_t>(*value.as_integer())));
    case uint32:
      return void(writer.uint(static_cast<std::uint32_t>(*value.as_integer())));
    case int64:
    case int64_spec:
      return void(writer.int64(*value.as_integer()));
    case float32:
      return void(copy_as(Code::float32));
    case float64:
    case decimal:
      return void(writer.float64(*value.as_double()));
    case string:
      return write_text_or_binary(writer, value.raw);
    case bytes:
      return void(writer.binary(value.raw));
    case timestamp:
      return void(writer.timestamp(milliseconds_of(*value.as_timestamp())));
    case array:
      return void(writer.list([&] {
        for (const amqp::Value item : amqp::Array(value.raw)) write_converted(writer, item);
      }));
    case table:
      return void(writer.map([&] {
        for (const auto [name, item] : amqp::Table(value.raw)) {
          write_converted(writer.symbol(name), item);
        }
      }));
    case none:
      break;
  }
  writer.null();
}

void write_annotation(Writer& writer, const amqp::Field& header, bool own_deaths) {
  const auto& [name, value] = header;
  if (name == annotation::kExchange || name == annotation::kRoutingKey) return;
  if (own_deaths && name == annotation::kDeaths) return;
  if (own_deaths && name == amqp::header::kDeath) {
    writer.symbol(annotation::kDeaths).array(Code::map32, [&] {
      for (const amqp::Value death : value.as_array().value_or(amqp::Array())) {
        writer.map([&] { write_death(writer, death.as_table().value_or(amqp::Table())); });
      }
    });
  } else if (name == amqp::header::kDeliveryTime && value.as_integer()) {
    writer.symbol(name).timestamp(*value.as_integer());
  } else {
    write_converted(writer.symbol(name == "CC" ? annotation::kCc : name), value);
  }
}

void write_id(Writer& writer, std::optional<std::string_view> id) {
  if (!id) {
    writer.null();
  } else if (const auto uuid = uuid_in(*id)) {
    writer.value({Code::uuid, {uuid->data(), uuid->size()}});
  } else {
    write_text_or_binary(writer, *id);
  }
}

std::string queue_address(std::string_view queue) {
  return std::string(kQueuesPrefix) + boost::urls::encode(queue, boost::urls::unreserved_chars);
}

}  // namespace waybill::amqp10
