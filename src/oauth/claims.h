#pragma once

#include "access/token.h"
#include "oauth/members.h"
#include "oauth/settings.h"

namespace waybill::oauth {

/// Checks a signed token's issuer, audience and times, and reads its user and RabbitMQ's scopes.
[[nodiscard]] Parsed<access::SharedToken> token_of(const json::object& claims,
                                                   const Settings& settings);

}  // namespace waybill::oauth
