#pragma once

#include <boost/json/value.hpp>
#include <string>
#include <vector>

/// The API's values, as people read and type them.
namespace waybill::cli {

/// Epoch milliseconds as "2027-01-31 09:30:00.250Z".
[[nodiscard]] std::string format_time(const boost::json::value& epoch_ms);

/// Reads NAME=VALUE words. A value that is JSON, such as 5, true or "5", keeps its type; any other
/// is text.
[[nodiscard]] boost::json::object parse_assignments(const std::vector<std::string>& words);

}  // namespace waybill::cli
