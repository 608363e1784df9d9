#include "admin/listing.h"

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/json/serialize.hpp>
#include <tuple>
#include <vector>

#include "access/pattern.h"
#include "admin/refusal.h"

namespace waybill::admin {
namespace {

constexpr std::int64_t page_size_default = 100;
constexpr std::int64_t page_size_max = 500;

using Rows = std::vector<std::size_t>;

/// Follows a path such as "message_stats.publish". Null if it leads nowhere.
const json::value* member_at(const json::object& object, std::string_view path) {
  const std::size_t dot = path.find('.');
  const json::value* member = object.if_contains(path.substr(0, dot));
  if (member == nullptr || dot == std::string_view::npos) {
    return member;
  }
  return member->is_object() ? member_at(member->get_object(), path.substr(dot + 1)) : nullptr;
}

void set_member(json::object& object, std::string_view path, const json::value& value) {
  const std::size_t dot = path.find('.');
  json::value& member = object[path.substr(0, dot)];
  if (dot == std::string_view::npos) {
    member = value;
  } else {
    set_member(member.is_object() ? member.get_object() : member.emplace_object(),
               path.substr(dot + 1), value);
  }
}

json::object keep_columns(const std::vector<std::string>& columns, json::object object) {
  if (columns.empty()) {
    return object;
  }
  json::object kept;
  for (const std::string& column : columns) {
    if (const json::value* member = member_at(object, column)) {
      set_member(kept, column, *member);
    }
  }
  return kept;
}

Rows matching_rows(const Fields& query, const Listing& listing) {
  const std::string wanted = query.text("name", "");
  std::optional<access::Pattern> pattern;
  if (query.flag("use_regex")) {
    pattern = or_refuse(access::Pattern::compile("(?i)" + wanted));
  }
  Rows rows;
  for (std::size_t row = 0; row < listing.size; ++row) {
    const std::string_view name = listing.name(row);
    if (pattern ? pattern->matches(name) : wanted.empty() || boost::icontains(name, wanted)) {
      rows.push_back(row);
    }
  }
  return rows;
}

using SortKey = std::pair<double, std::string>;

SortKey sort_key(const Listing& listing, std::size_t row, std::string_view member) {
  if (member == "name") {
    return {0, std::string(listing.name(row))};
  }
  if (const auto count = listing.count ? listing.count(row, member) : std::nullopt) {
    return {static_cast<double>(*count), ""};
  }
  const json::object object = listing.render(row);
  const json::value* value = member_at(object, member);
  if (value == nullptr) {
    return {-1, ""};
  }
  return value->is_number() ? SortKey(value->to_number<double>(), "")
                            : SortKey(0, serialize(*value));
}

void sort_rows(const Fields& query, const Listing& listing, Rows& rows) {
  if (const std::string member = query.text("sort", ""); !member.empty()) {
    std::vector<SortKey> keys(listing.size);
    for (const std::size_t row : rows) {
      keys[row] = sort_key(listing, row, member);
    }
    std::ranges::sort(rows, {}, [&](const std::size_t& row) { return std::tie(keys[row], row); });
  }
  if (query.flag("sort_reverse")) {
    std::ranges::reverse(rows);
  }
}

std::string rendered_rows(const Fields& query, const Listing& listing, const Rows& rows) {
  const std::vector<std::string> columns = query.words("columns");
  std::string text = "[";
  for (const std::size_t row : rows) {
    text += text.size() > 1 ? "," : "";
    text += serialize(keep_columns(columns, listing.render(row)));
  }
  text += "]";
  return text;
}

}  // namespace

json::object query_of(const http::Request& request) {
  json::object query;
  for (const auto& [name, value] : request.query) {
    if (!value.empty()) {
      query.emplace(name, value);
    }
  }
  return query;
}

json::object with_columns(const http::Request& request, json::object object) {
  return keep_columns(Fields(query_of(request)).words("columns"), std::move(object));
}

std::string list_body(const http::Request& request, const Listing& listing) {
  const json::object parameters = query_of(request);
  const Fields query(parameters);
  Rows rows = matching_rows(query, listing);
  sort_rows(query, listing, rows);
  if (query.find("page") == nullptr) {
    return rendered_rows(query, listing, rows);
  }
  const std::int64_t page = query.integer("page", 1, INT32_MAX);
  const std::int64_t size = query.integer("page_size", 1, page_size_max, page_size_default);
  const std::int64_t found = std::ssize(rows);
  const std::int64_t first = (page - 1) * size;
  if (page > 1 && first >= found) {
    throw Refusal(
        400, "page_out_of_range",
        fmt::format("Page out of range, page: {} page size: {}, len: {}", page, size, found));
  }
  const Rows shown(rows.begin() + first, rows.begin() + std::min(first + size, found));
  return fmt::format(R"({{"filtered_count":{},"item_count":{},"items":{},"page":{},)"
                     R"("page_count":{},"page_size":{},"total_count":{}}})",
                     found, shown.size(), rendered_rows(query, listing, shown), page,
                     (found + size - 1) / size, size, listing.size);
}

std::string list_body(const http::Request& request, const json::array& rows) {
  const auto name = [&](std::size_t row) {
    const json::value* member = rows[row].as_object().if_contains("name");
    return member != nullptr ? std::string_view(member->as_string()) : "";
  };
  return list_body(request, {.size = rows.size(), .name = name, .render = [&](std::size_t row) {
                               return rows[row].as_object();
                             }});
}

}  // namespace waybill::admin
