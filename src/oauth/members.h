#pragma once

#include <boost/json/object.hpp>
#include <boost/json/value.hpp>
#include <string_view>

namespace waybill::oauth {

namespace json = boost::json;

/// Empty unless the object has such a member, and that is a string.
[[nodiscard]] inline std::string_view text_of(const json::object& object, std::string_view key) {
  const json::value* member = object.if_contains(key);
  return member != nullptr && member->is_string() ? std::string_view(member->get_string()) : "";
}

}  // namespace waybill::oauth
