#pragma once

#include <string>
#include <vector>

#include "net/http/message.h"

/// Keeps other web sites out. A page elsewhere can make a browser call the API, with any login that
/// the browser remembers; and by pointing its own name at 127.0.0.1 it can read the answers, as
/// guest.
namespace waybill::admin {

/// Throws a `Refusal` if the request was sent to a name that may have been rebound. Addresses,
/// localhost and `hosts` always pass. While `hosts` is empty, so does any name used over TLS, which
/// a browser verifies, or from another machine, where no password is known to a stranger.
void check_host(const http::Request& request, const std::vector<std::string>& hosts);

/// Throws a `Refusal` if a browser says that another site made the request.
void check_origin(const http::Request& request, const std::vector<std::string>& hosts);

/// Whether the client is on this machine, and not behind a proxy that is.
[[nodiscard]] bool is_local(const http::Request& request);

}  // namespace waybill::admin
