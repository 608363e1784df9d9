#include "wire/amqp091/json_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/json/value.hpp>
#include <vector>

#include "wire/amqp091/table_builder.h"

namespace waybill::amqp {
namespace {

namespace json = boost::json;

/// Leaves out what it cannot convert, and remembers why.
class JsonConverter {
 public:
  explicit JsonConverter(FieldOrder order) : order_(order) {}

  [[nodiscard]] const std::string& problem() const { return problem_; }

  std::string table(const json::object& object) {
    std::vector<const json::key_value_pair*> fields;
    fields.reserve(object.size());
    for (const json::key_value_pair& field : object) {
      fields.push_back(&field);
    }
    if (order_ == FieldOrder::by_name) {
      std::ranges::sort(fields, {},
                        [](const auto* field) { return std::string_view(field->key()); });
    }
    TableBuilder builder;
    for (const json::key_value_pair* field : fields) {
      const std::string_view name = field->key();
      if (name.size() > UINT8_MAX) {
        problem_ = fmt::format("a field's name is longer than {} bytes", UINT8_MAX);
        break;
      }
      convert(name, field->value(), [&](const auto& value) { builder.add(name, value); });
    }
    return builder.release();
  }

 private:
  std::string array(std::string_view name, const json::array& items) {
    ArrayBuilder builder;
    for (const json::value& item : items) {
      convert(name, item, [&](const auto& value) { builder.add(value); });
    }
    return builder.release();
  }

  /// Calls `add` with the value as the type that the builders take for it.
  template <typename Add>
  void convert(std::string_view name, const json::value& value, const Add& add) {
    switch (value.kind()) {
      case json::kind::null:
        return add(Value());
      case json::kind::bool_:
        return add(value.get_bool());
      case json::kind::int64:
        return add(value.get_int64());
      case json::kind::uint64:
        problem_ = fmt::format("'{}' does not fit a signed 64-bit integer: it is {}", name,
                               value.get_uint64());
        return;
      case json::kind::double_:
        return add(value.get_double());
      case json::kind::string:
        return add(std::string_view(value.get_string()));
      case json::kind::array:
        return add(Array(array(name, value.get_array())));
      case json::kind::object:
        return add(Table(table(value.get_object())));
    }
  }

  FieldOrder order_;
  std::string problem_;
};

}  // namespace

Parsed<std::string> table_from_json(const json::object& object, FieldOrder order) {
  JsonConverter converter(order);
  std::string bytes = converter.table(object);
  if (!converter.problem().empty()) {
    return tl::unexpected(converter.problem());
  }
  if (const auto valid = validate(Table(bytes)); !valid) {
    return tl::unexpected(valid.error().text);
  }
  return bytes;
}

}  // namespace waybill::amqp
