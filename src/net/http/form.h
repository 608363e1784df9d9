#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "net/http/message.h"

namespace waybill::http {

struct FormField {
  std::string name;
  std::string_view value;  ///< Within the request's body.
};

/// Whether the body claims to be multipart/form-data.
[[nodiscard]] bool is_form(const Request& request);

/// The fields of such a body. Empty if it is malformed or cut short.
[[nodiscard]] std::optional<std::vector<FormField>> parse_form(const Request& request);

}  // namespace waybill::http
