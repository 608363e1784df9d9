#pragma once

#include <stop_token>
#include <string>
#include <string_view>

#include "base/parsed.h"
#include "oauth/members.h"
#include "oauth/settings.h"

/// Requests to the issuer.
namespace waybill::oauth {

/// Whether it is HTTPS, or else both it and the issuer are on loopback.
[[nodiscard]] bool is_trusted_url(std::string_view url, std::string_view issuer);

/// Gets a JSON object, or with a `form` posts that. It blocks for some seconds at most, and follows
/// no redirect. An error holds nothing of the form.
[[nodiscard]] Parsed<json::object> ask(const Settings& settings, const std::string& url,
                                       const std::stop_token& stop, const std::string& form = {});

}  // namespace waybill::oauth
