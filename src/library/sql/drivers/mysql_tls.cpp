#include "library/sql/drivers/mysql_tls.h"

#include <fmt/format.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "waybill/sql.h"

namespace waybill::sql {
namespace {

enum class SslMode { disabled, preferred, required, verify_ca, verify_identity };

constexpr std::array kSslModeNames{"DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA",
                                   "VERIFY_IDENTITY"};

[[noreturn]] void refuse(std::string_view reason) {
  throw Error(Error::Kind::refused, fmt::format("in the mysql:// URL, {}", reason));
}

SslMode default_mode(const ServerUrl& server) {
  if (server.params.contains("ssl-ca")) {
    return SslMode::verify_identity;
  }
  if (server.params.contains("ssl-cert")) {
    return SslMode::required;
  }
  return server.params.contains("socket") ? SslMode::disabled : SslMode::preferred;
}

SslMode mode_of(const ServerUrl& server) {
  const auto given = server.params.find("ssl-mode");
  if (given == server.params.end()) {
    return default_mode(server);
  }
  const auto found = std::ranges::find_if(kSslModeNames, [&](const char* name) {
    return strcasecmp(name, given->second.c_str()) == 0;
  });
  if (found == kSslModeNames.end()) {
    refuse(fmt::format("ssl-mode must be one of {}, and not '{}'", fmt::join(kSslModeNames, ", "),
                       given->second));
  }
  return static_cast<SslMode>(found - kSslModeNames.begin());
}

void check_agreement(SslMode mode, const ServerUrl& server) {
  const auto has = [&](const char* name) { return server.params.contains(name); };
  if (has("ssl-key") && !has("ssl-cert")) {
    refuse("ssl-key needs ssl-cert");
  }
  if (has("ssl-cert") && mode == SslMode::disabled) {
    refuse("ssl-cert has no effect with ssl-mode=DISABLED");
  }
  if (has("ssl-ca") && mode < SslMode::required) {
    refuse("ssl-ca needs an ssl-mode that insists on TLS, such as VERIFY_CA");
  }
  if (!has("ssl-ca") && mode == SslMode::verify_ca) {
    refuse("ssl-mode=VERIFY_CA needs ssl-ca");
  }
}

/// The library's own complaint would not say which file it means.
void set_file(MYSQL* native, mysql_option option, const ServerUrl& server, const char* name) {
  const auto file = server.params.find(name);
  if (file == server.params.end()) {
    return;
  }
  if (access(file->second.c_str(), R_OK) != 0) {
    const std::string reason = std::generic_category().message(errno);
    refuse(fmt::format("{} names {}, which cannot be read: {}", name, file->second, reason));
  }
  mysql_optionsv(native, option, file->second.c_str());
}

}  // namespace

void set_up_tls(MYSQL* native, const ServerUrl& server) {
  const SslMode mode = mode_of(server);
  check_agreement(mode, server);
  // Despite its name, ENFORCE only uses TLS where the server offers it.
  const my_bool use_tls = mode == SslMode::disabled ? 0 : 1;
  const my_bool check_name = mode == SslMode::verify_identity ? 1 : 0;
  mysql_optionsv(native, MYSQL_OPT_SSL_ENFORCE, &use_tls);
  mysql_optionsv(native, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &check_name);
  if (mode == SslMode::required || mode == SslMode::verify_ca) {
    // With any fingerprint set, the library leaves a server without TLS before it sends the
    // login. An empty one is compared with nothing.
    mysql_optionsv(native, MARIADB_OPT_TLS_PEER_FP, "");
  }
  set_file(native, MYSQL_OPT_SSL_CA, server, "ssl-ca");
  set_file(native, MYSQL_OPT_SSL_CERT, server, "ssl-cert");
  set_file(native, MYSQL_OPT_SSL_KEY, server, "ssl-key");
}

}  // namespace waybill::sql
