#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "admin/fields.h"
#include "net/http/message.h"

namespace waybill::admin {

/// Rows that become JSON only if they are shown, so that a page of a long list stays cheap.
struct Listing {
  std::size_t size = 0;
  std::function<std::string_view(std::size_t row)> name;
  std::function<json::object(std::size_t row)> render;
  /// Optional: a numeric member, to sort by without rendering. Empty for any other member.
  std::function<std::optional<std::uint64_t>(std::size_t row, std::string_view member)> count;
};

/// The body of the answer, after RabbitMQ's query parameters: `name`, `use_regex`, `sort`,
/// `sort_reverse`, `columns`, and `page` and `page_size`, which wrap the list in an object.
[[nodiscard]] std::string list_body(const http::Request& request, const Listing& listing);
[[nodiscard]] std::string list_body(const http::Request& request, const json::array& rows);

/// Keeps only the members that `columns` names, if it is given. A dot reaches into a member.
[[nodiscard]] json::object with_columns(const http::Request& request, json::object object);

/// The query string as an object, for `Fields`. Parameters without a value are left out.
[[nodiscard]] json::object query_of(const http::Request& request);

}  // namespace waybill::admin
