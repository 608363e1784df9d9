#include "net/http/form.h"

#include <algorithm>
#include <boost/algorithm/string/find.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/beast/http/rfc7230.hpp>

namespace waybill::http {
namespace {

/// From a header's value such as `form-data; name="file"`. Empty if it is not there.
std::string header_parameter(std::string_view header, std::string_view wanted) {
  header.remove_prefix(std::min(header.size(), header.find(';')));
  for (const auto& [name, value] : boost::beast::http::param_list(header)) {
    if (boost::iequals(name, wanted)) {
      return value;
    }
  }
  return "";
}

std::optional<FormField> form_field(std::string_view part) {
  const std::size_t head_end = part.find("\r\n\r\n");
  const std::string_view head = part.substr(0, head_end);
  const auto found = boost::ifind_first(head, "\r\ncontent-disposition:");
  if (head_end == std::string_view::npos || found.empty()) {
    return std::nullopt;
  }
  const std::string_view disposition(found.end(), head.end());
  return FormField{header_parameter(disposition.substr(0, disposition.find("\r\n")), "name"),
                   part.substr(head_end + 4)};
}

}  // namespace

bool is_form(const Request& request) {
  return boost::istarts_with(request.header("content-type").value_or(""), "multipart/form-data");
}

std::optional<std::vector<FormField>> parse_form(const Request& request) {
  constexpr std::size_t kBoundaryBytesMax = 70;  // RFC 2046
  const std::string boundary =
      header_parameter(request.header("content-type").value_or(""), "boundary");
  const std::string delimiter = "\r\n--" + boundary;
  std::string_view rest = request.body;
  // The first delimiter needs no line break before it.
  const std::size_t start = rest.find(delimiter.substr(2));
  if (boundary.empty() || boundary.size() > kBoundaryBytesMax || start == std::string_view::npos) {
    return std::nullopt;
  }
  std::vector<FormField> fields;
  for (rest.remove_prefix(start + delimiter.size() - 2); !rest.starts_with("--");) {
    const std::size_t end = rest.find(delimiter);
    auto field = form_field(rest.substr(0, end));
    if (end == std::string_view::npos || !field) {
      return std::nullopt;
    }
    fields.push_back(std::move(*field));
    rest.remove_prefix(end + delimiter.size());
  }
  return fields;
}

}  // namespace waybill::http
