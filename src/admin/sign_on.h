#pragma once

#include "net/http/message.h"
#include "oauth/sign_on.h"

/// The console's single sign-on: the calls that come before any login. `issuer` may be null.
namespace waybill::admin {

/// Whether it is for /api/sign-on.
[[nodiscard]] bool begins_sign_on(const http::Request& request);
/// A GET tells whether there is single sign-on, and a POST where the browser has to go for it.
[[nodiscard]] http::Response begin_sign_on(const oauth::Issuer* issuer,
                                           const http::Request& request);

/// Whether it is for /api/sign-on/session, whose body is its login.
[[nodiscard]] bool ends_sign_on(const http::Request& request);
/// Waits for the issuer. Throws a `Refusal` unless that gives a valid token for the body's code.
[[nodiscard]] oauth::Granted end_sign_on(oauth::Issuer* issuer, const http::Request& request);

}  // namespace waybill::admin
