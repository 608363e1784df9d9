#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/tls.h"

/// The user that a client's certificate names.
namespace waybill::tls {

enum class LoginFrom : std::uint8_t {
  nothing,
  common_name,
  distinguished_name,        ///< As RFC 4514 writes it, with the last part first.
  subject_alternative_name,  ///< The first DNS name.
};

/// For all the sessions of a context.
void set_login_from(ssl_ctx_st& context, LoginFrom from);

[[nodiscard]] bool gives_login_name(const ssl_st& session);

/// Empty unless it gives names, and its client has shown a certificate that is verified. It is ""
/// if the certificate has no such name. Requires that the handshake is over.
[[nodiscard]] std::optional<std::string> login_name(const ssl_st& session);

}  // namespace waybill::tls
