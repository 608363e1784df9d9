#pragma once

#include <string>
#include <vector>

#include "net/http/message.h"

namespace waybill::admin {

/// Whether it asks for one of the console's files. Those need no login and no broker.
[[nodiscard]] bool is_for_console_file(const http::Request& request);

/// `hosts` are as for `check_host`.
[[nodiscard]] http::Response console_file(const http::Request& request,
                                          const std::vector<std::string>& hosts);

/// Adds the headers that keep a browser from caching, sniffing or embedding an answer.
[[nodiscard]] http::Response guarded(http::Response response);

}  // namespace waybill::admin
