#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace waybill::sql {

/// The decoded parts of scheme://user:password@host:port/path?name=value.
struct ServerUrl {
  std::string user;
  std::string password;
  std::string host;  ///< "localhost" if none is given; IPv6 without its brackets.
  std::uint16_t port = 0;
  std::string path;  ///< Without its first slash.
  std::map<std::string, std::string> params;
};

/// Throws `Kind::refused`, quoting nothing of the URL.
[[nodiscard]] ServerUrl parse_server_url(std::string_view url, std::uint16_t default_port);

/// Throws if a password with an unescaped `@`, `/`, `?` or `#` has spilled into the host or
/// path, where a driver's errors would show it.
void refuse_spilled_password(std::string_view url);

[[noreturn]] void refuse_malformed_url();

/// These throw for a URL that `open` would refuse before it connects. Each comes with its driver.
void check_url(std::string_view url);
void check_postgresql_url(const std::string& url);
ServerUrl checked_mysql_url(std::string_view url);

}  // namespace waybill::sql
