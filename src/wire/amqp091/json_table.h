#pragma once

#include <cstdint>
#include <string>

#include "base/parsed.h"

namespace boost::json {
class object;
}

namespace waybill::amqp {

enum class FieldOrder : std::uint8_t {
  as_written,
  by_name,  ///< Equal objects then give equal bytes.
};

/// The bytes of a valid `Table` with the same fields. An error names what AMQP cannot carry.
[[nodiscard]] Parsed<std::string> table_from_json(const boost::json::object& object,
                                                  FieldOrder order);

}  // namespace waybill::amqp
