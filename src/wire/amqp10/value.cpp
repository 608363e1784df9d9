#include "wire/amqp10/value.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <initializer_list>

namespace waybill::amqp10 {
namespace {

constexpr auto kTypeNames = [] {
  std::array<std::string_view, 256> names;
  names.fill("");
  const auto name = [&names](std::string_view word, std::initializer_list<Code> codes) {
    for (const Code code : codes) names[static_cast<std::size_t>(code)] = word;
  };
  using enum Code;
  name("null", {null});
  name("boolean", {true0, false0, boolean});
  name("ubyte", {ubyte});
  name("ushort", {ushort});
  name("uint", {uint0, uint8, uint32});
  name("ulong", {ulong0, ulong8, ulong64});
  name("byte", {byte});
  name("short", {short16});
  name("int", {int8, int32});
  name("long", {long8, long64});
  name("float", {float32});
  name("double", {float64});
  name("decimal32", {decimal32});
  name("decimal64", {decimal64});
  name("decimal128", {decimal128});
  name("char", {character});
  name("timestamp", {timestamp});
  name("uuid", {uuid});
  name("binary", {binary8, binary32});
  name("string", {string8, string32});
  name("symbol", {symbol8, symbol32});
  name("list", {list0, list8, list32});
  name("map", {map8, map32});
  name("array", {array8, array32});
  return names;
}();

enum class Fault { none, unknown_code, malformed, too_deep };

class Validator {
 public:
  explicit Validator(std::size_t bytes) : items_left_(bytes + kEmptyElementsMax) {}

  Fault inspect(const Value& value, int levels_left) {
    if (name_of(value.code).empty()) return Fault::unknown_code;
    if (value.code < Code::list8) return Fault::none;
    if (levels_left <= 0) return Fault::too_deep;
    Items items(value);
    const bool is_map = value.code == Code::map8 || value.code == Code::map32;
    if (items.size() > items_left_ || (is_map && items.size() % 2 != 0)) return Fault::malformed;
    items_left_ -= items.size();
    if (items.ok() && name_of(items.element().code).empty()) return Fault::unknown_code;
    while (!items.empty()) {
      const Fault fault = inspect(items.next(), levels_left - 1);
      if (fault != Fault::none) return fault;
    }
    return items.ok() && items.rest().empty() ? Fault::none : Fault::malformed;
  }

 private:
  /// Array elements that take no bytes, in all.
  static constexpr std::size_t kEmptyElementsMax = 1024;

  std::size_t items_left_;
};

}  // namespace

std::string_view name_of(Code code) { return kTypeNames[static_cast<std::size_t>(code)]; }

Value Value::descriptor() const {
  return is_described() ? Reader(prefix.substr(1)).next() : Value();
}

bool Value::is_described_as(std::uint64_t number, std::string_view symbol) const {
  const Value found = descriptor();
  return found.as_unsigned() == number || found.as_symbol() == symbol;
}

std::optional<std::int64_t> Value::as_integer() const {
  amqp::Reader reader(raw);
  switch (code) {
    case Code::byte:
    case Code::int8:
    case Code::long8:
      return static_cast<std::int8_t>(reader.u8());
    case Code::short16:
      return static_cast<std::int16_t>(reader.u16());
    case Code::int32:
      return static_cast<std::int32_t>(reader.u32());
    case Code::long64:
      return static_cast<std::int64_t>(reader.u64());
    default:
      const auto number = as_unsigned();
      if (!number || *number > INT64_MAX) return std::nullopt;
      return static_cast<std::int64_t>(*number);
  }
}

std::optional<double> Value::as_real() const {
  if (code == Code::float32) return std::bit_cast<float>(amqp::Reader(raw).u32());
  if (code == Code::float64) return std::bit_cast<double>(amqp::Reader(raw).u64());
  return std::nullopt;
}

std::optional<std::int64_t> Value::as_timestamp() const {
  if (code != Code::timestamp) return std::nullopt;
  return static_cast<std::int64_t>(amqp::Reader(raw).u64());
}

bool Value::has_symbol(std::string_view symbol) const {
  for (const Value item : as_array().value_or(Items())) {
    if (item.as_symbol() == symbol) return true;
  }
  return as_symbol() == symbol;
}

std::optional<Value> Map::find(std::string_view key) const {
  for (const Entry& entry : *this) {
    if (entry.key.as_text() == key) return entry.value;
  }
  return std::nullopt;
}

Parsed<void> validate(const Value& value, int nesting_max) {
  switch (Validator(value.raw.size()).inspect(value, nesting_max)) {
    case Fault::none:
      return {};
    case Fault::unknown_code:
      return tl::unexpected<std::string>("a value has an unknown type code");
    case Fault::too_deep:
      return tl::unexpected(fmt::format("nesting is deeper than the limit of {}", nesting_max));
    case Fault::malformed:
      break;
  }
  return tl::unexpected<std::string>(
      "the size or count of a list, map or array does not match its items");
}

}  // namespace waybill::amqp10
