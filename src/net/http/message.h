#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace waybill::http {

class Reservation;

using Fields = std::vector<std::pair<std::string, std::string>>;

/// Of headers, and of a target's parts. Each takes far more memory than its shortest text.
inline constexpr std::ptrdiff_t kFieldsMax = 256;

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
  /// Has the body, and a handler adds what it makes of that. Null unless a `Server` received it.
  std::shared_ptr<Reservation> memory;

  /// Takes a name in lower case.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const;
  [[nodiscard]] std::optional<std::string_view> parameter(std::string_view name) const;

  /// Sets `path` and `query` from a request line's target. False if that is malformed, or has more
  /// than `kFieldsMax` parts.
  [[nodiscard]] bool set_target(std::string_view target);
};

/// A body too large to hold in memory.
struct Stream {
  static constexpr std::uint64_t kUnknownBytes = std::numeric_limits<std::uint64_t>::max();

  std::uint64_t total_bytes = 0;
  /// Gives the next piece, or nothing at the end. It may block, and may use the request. Ending
  /// short of a known size, or throwing, cuts the connection, so that the client cannot take a part
  /// for the whole.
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

/// Ends a request with a status and RabbitMQ's body, {"error": …, "reason": what()}.
struct Refusal : std::runtime_error {
  Refusal(unsigned status, std::string error, const std::string& reason)
      : std::runtime_error(reason), status(status), error(std::move(error)) {}

  unsigned status;
  std::string error;
};

/// The JSON body {"error": …, "reason": …}.
[[nodiscard]] Response error_response(unsigned status, std::string_view error,
                                      std::string_view reason);
[[nodiscard]] inline Response error_response(const Refusal& refusal) {
  return error_response(refusal.status, refusal.error, refusal.what());
}

}  // namespace waybill::http
