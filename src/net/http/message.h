#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace waybill::http {

using Fields = std::vector<std::pair<std::string, std::string>>;

struct Request {
  std::string method;
  /// Percent-decoded. "/" has no segments, and a trailing slash adds none.
  std::vector<std::string> path;
  Fields query;    ///< Decoded.
  Fields headers;  ///< Names are in lower case.
  std::string body;
  std::string peer;  ///< The client's address, without a port.
  bool from_loopback = false;
  bool over_tls = false;

  /// Takes a name in lower case.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const;
  [[nodiscard]] std::optional<std::string_view> parameter(std::string_view name) const;

  /// Sets `path` and `query` from a request line's target. False if that is malformed.
  [[nodiscard]] bool set_target(std::string_view target);
};

/// A body too large to hold in memory.
struct Stream {
  std::uint64_t total_bytes = 0;
  /// Gives the next piece, and may block. Returning nothing before the end, or throwing, cuts the
  /// connection, so that the client cannot take a part for the whole.
  std::function<std::string()> next;
};

struct Response {
  unsigned status = 200;
  std::string content_type;
  std::string body;
  Fields headers;
  std::optional<Stream> stream;  ///< In place of `body`.
  bool changed_nothing = false;  ///< As in a dry run. It is not sent.
};

/// The JSON body {"error": …, "reason": …}.
[[nodiscard]] Response error_response(unsigned status, std::string_view error,
                                      std::string_view reason);

}  // namespace waybill::http
