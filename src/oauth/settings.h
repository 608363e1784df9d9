#pragma once

#include <string>

#include "base/parsed.h"

namespace waybill::oauth {

/// The settings `oauth-*`. Without an issuer there are no tokens.
struct Settings {
  std::string issuer;
  std::string audience;
  std::string ca_file;    ///< The system's authorities, if empty.
  std::string client_id;  ///< Without it, the console has no single sign-on.
  std::string scopes;     ///< What the console asks for, beside "openid".

  /// An error names the setting that is wrong or missing.
  [[nodiscard]] Parsed<void> check() const;
};

}  // namespace waybill::oauth
