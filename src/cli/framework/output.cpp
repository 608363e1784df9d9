#include "cli/framework/output.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/text.h"

namespace waybill::cli {
namespace {

/// fmt pads by terminal columns, so what it adds tells how many the text takes.
std::size_t terminal_width(const std::string& text) {
  const std::size_t field = 2 * text.size();
  return field - (fmt::formatted_size("{:{}}", text, field) - text.size());
}

}  // namespace

std::string text_at(const boost::json::value& object, std::string_view name) {
  const boost::json::value* member = object.as_object().if_contains(name);
  if (member == nullptr || member->is_null()) {
    return "-";
  }
  if (member->is_double()) {
    return fmt::format("{}", member->get_double());
  }
  return member->is_string() ? std::string(member->get_string()) : boost::json::serialize(*member);
}

std::string format_table(const std::vector<Row>& rows) {
  std::vector<Row> escaped = rows;
  std::vector<std::size_t> widths;
  for (Row& row : escaped) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      widths[column] = std::max(widths[column], terminal_width(row[column]));
    }
  }
  std::string text;
  for (const Row& row : escaped) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      const bool last = column + 1 == row.size();
      text += last ? row[column] : fmt::format("{:{}}", row[column], widths[column] + 2);
    }
    text += '\n';
  }
  return text;
}

void print_table(const std::vector<Row>& rows) { fmt::print("{}", format_table(rows)); }

void print_json(const boost::json::value& value) {
  fmt::print("{}\n", boost::json::serialize(value));
}

void print_records(const boost::json::array& records, const std::vector<std::string>& columns,
                   bool as_json) {
  if (as_json) {
    print_json(records);
    return;
  }
  std::vector<Row> rows(1);
  for (const std::string& column : columns) {
    rows.front().push_back(boost::to_upper_copy(column));
  }
  for (const boost::json::value& record : records) {
    Row& row = rows.emplace_back();
    for (const std::string& column : columns) {
      row.push_back(text_at(record, column));
    }
  }
  print_table(rows);
}

}  // namespace waybill::cli
