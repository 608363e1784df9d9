#include "base/check.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::amqp {
namespace {

/// Reads a value in every way, at each depth that `validate` allows, and one more.
void read_deeply(const Value& value, bool valid, int levels_left) {
  const int readings = int{value.as_double().has_value()} + int{value.as_string().has_value()} +
                       int{value.as_bool().has_value()} + int{value.as_timestamp().has_value()} +
                       int{value.as_table().has_value()} + int{value.as_array().has_value()};
  check(readings == (value.type == FieldType::none ? 0 : 1), "a value has one reading");
  if (levels_left == 0) {
    check(!valid || !(value.as_table() || value.as_array()), "a valid table is not too deep");
  } else if (const auto table = value.as_table()) {
    TableBuilder copy;
    for (const Field field : *table) {
      read_deeply(field.value, valid, levels_left - 1);
      copy.add(field);
    }
    check(!valid || copy.view() == *table, "a valid table is copied exactly");
  } else if (const auto array = value.as_array()) {
    ArrayBuilder copy;
    for (const Value item : *array) {
      read_deeply(item, valid, levels_left - 1);
      copy.add(item);
    }
    check(!valid || copy.view() == *array, "a valid array is copied exactly");
  }
}

}  // namespace
}  // namespace waybill::amqp

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace waybill::amqp;
  // Low, so that random inputs reach it.
  constexpr int nesting_max = 4;
  const Table table({reinterpret_cast<const char*>(data), size});
  read_deeply({FieldType::table, table.raw()}, validate(table, nesting_max).has_value(),
              nesting_max);
  return 0;
}
