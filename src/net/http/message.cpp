#include "net/http/message.h"

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <boost/url/pct_string_view.hpp>

#include "base/text.h"

namespace waybill::http {
namespace {

std::optional<std::string_view> find_field(const Fields& fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &Fields::value_type::first);
  return found == fields.end() ? std::nullopt : std::optional<std::string_view>(found->second);
}

/// Removes and returns what comes before the first `separator`.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view first = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), first.size() + 1));
  return first;
}

std::string percent_decoded(std::string_view text, bool in_query) {
  boost::urls::encoding_opts options;
  options.space_as_plus = in_query;
  return boost::urls::pct_string_view(text).decode(options);
}

}  // namespace

std::optional<std::string_view> Request::header(std::string_view name) const {
  return find_field(headers, name);
}

std::optional<std::string_view> Request::parameter(std::string_view name) const {
  return find_field(query, name);
}

// Not a URL parser's job: browsers and curl send characters such as ^, | and [ unescaped.
bool Request::set_target(std::string_view target) {
  if (!target.starts_with('/') || !boost::urls::make_pct_string_view(target)) {
    return false;
  }
  if (std::ranges::count(target, '/') + std::ranges::count(target, '&') > kFieldsMax) return false;
  for (std::string_view rest = take_until(target, '?').substr(1); !rest.empty();) {
    path.push_back(percent_decoded(take_until(rest, '/'), false));
  }
  while (!target.empty()) {
    std::string_view pair = take_until(target, '&');
    const std::string_view name = take_until(pair, '=');
    query.emplace_back(percent_decoded(name, true), percent_decoded(pair, true));
  }
  return true;
}

Response error_response(unsigned status, std::string_view error, std::string_view reason) {
  const boost::json::object body{{"error", error}, {"reason", printable(reason)}};
  return {.status = status, .content_type = "application/json", .body = serialize(body)};
}

}  // namespace waybill::http
