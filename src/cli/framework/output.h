#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace boost::json {
class array;
class value;
}  // namespace boost::json

/// What commands print on standard output. Cells may hold users' text: it is escaped.
namespace waybill::cli {

using Row = std::vector<std::string>;

/// A member as text, not yet escaped: a string as it is, anything else as JSON, and "-" if it is
/// absent or null.
[[nodiscard]] std::string text_at(const boost::json::value& object, std::string_view name);

/// Aligns the columns by their width on a terminal.
[[nodiscard]] std::string format_table(const std::vector<Row>& rows);

/// The first row is usually the headings.
void print_table(const std::vector<Row>& rows);

/// One line.
void print_json(const boost::json::value& value);

/// Prints JSON objects whole with `as_json`, or else a table of the members that `columns` names.
void print_records(const boost::json::array& records, const std::vector<std::string>& columns,
                   bool as_json);

}  // namespace waybill::cli
