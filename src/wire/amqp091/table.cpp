#include "wire/amqp091/table.h"

#include <bit>
#include <cmath>

namespace waybill::amqp {
namespace {

enum class Validity { valid, malformed, too_deep };

const Value& value_of(const Value& value) { return value; }
const Value& value_of(const Field& field) { return field.value; }

template <typename Item>
Validity inspect(std::string_view raw, int levels_left) {
  if (levels_left <= 0) {
    return Validity::too_deep;
  }
  Reader reader(raw);
  Validity validity = Validity::valid;
  while (validity == Validity::valid && !reader.at_end()) {
    Item item;
    read_item(reader, item);
    const Value& value = value_of(item);
    if (!reader.ok()) {
      validity = Validity::malformed;
    } else if (value.type == FieldType::table) {
      validity = inspect<Field>(value.raw, levels_left - 1);
    } else if (value.type == FieldType::array) {
      validity = inspect<Value>(value.raw, levels_left - 1);
    }
  }
  return validity;
}

}  // namespace

Result<> validate(Table table, int nesting_max) {
  const Validity validity = inspect<Field>(table.raw(), nesting_max);
  if (validity == Validity::too_deep) {
    return fail(ReplyCode::syntax_error, "table nesting is deeper than the limit of {}",
                nesting_max);
  }
  if (validity == Validity::malformed) {
    return fail(ReplyCode::frame_error, "malformed field table");
  }
  return {};
}

std::string_view name_of(FieldType type) {
  switch (type) {
    using enum FieldType;
    case boolean:
      return "bool";
    case int8:
      return "byte";
    case uint8:
      return "unsignedbyte";
    case int16:
      return "short";
    case uint16:
      return "unsignedshort";
    case int32:
      return "signedint";
    case uint32:
      return "unsignedint";
    case int64:
    case int64_spec:
      return "long";
    case float32:
      return "float";
    case float64:
      return "double";
    case decimal:
      return "decimal";
    case string:
      return "longstr";
    case bytes:
      return "binary";
    case array:
      return "array";
    case timestamp:
      return "timestamp";
    case table:
      return "table";
    case none:
      return "void";
  }
  return "unknown";
}

std::optional<std::int64_t> Value::as_integer() const {
  Reader reader(raw);
  switch (type) {
    using enum FieldType;
    case int8:
      return static_cast<std::int8_t>(reader.u8());
    case uint8:
      return reader.u8();
    case int16:
      return static_cast<std::int16_t>(reader.u16());
    case uint16:
      return reader.u16();
    case int32:
      return static_cast<std::int32_t>(reader.u32());
    case uint32:
      return reader.u32();
    case int64:
    case int64_spec:
      return static_cast<std::int64_t>(reader.u64());
    default:
      return std::nullopt;
  }
}

std::optional<double> Value::as_double() const {
  Reader reader(raw);
  switch (type) {
    case FieldType::float32:
      return std::bit_cast<float>(reader.u32());
    case FieldType::float64:
      return std::bit_cast<double>(reader.u64());
    case FieldType::decimal: {
      const double divisor = std::pow(10.0, reader.u8());
      return static_cast<std::int32_t>(reader.u32()) / divisor;
    }
    default:
      return as_integer();
  }
}

std::optional<std::string_view> Value::as_string() const {
  return type == FieldType::string || type == FieldType::bytes ? std::optional(raw) : std::nullopt;
}

std::optional<bool> Value::as_bool() const {
  return type == FieldType::boolean ? std::optional(Reader(raw).u8() != 0) : std::nullopt;
}

std::optional<bool> Value::as_flag() const {
  const auto text = as_string();
  return text == "true" || text == "false" ? std::optional(text == "true") : as_bool();
}

std::optional<std::uint64_t> Value::as_timestamp() const {
  return type == FieldType::timestamp ? std::optional(Reader(raw).u64()) : std::nullopt;
}

std::optional<Table> Value::as_table() const {
  return type == FieldType::table ? std::optional(Table(raw)) : std::nullopt;
}

std::optional<Array> Value::as_array() const {
  return type == FieldType::array ? std::optional(Array(raw)) : std::nullopt;
}

}  // namespace waybill::amqp
