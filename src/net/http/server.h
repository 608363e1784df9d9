#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tl/expected.hpp>
#include <vector>

#include "base/host_port.h"
#include "base/ledger.h"
#include "net/http/message.h"

namespace waybill::tls {
class ServerContext;
}

namespace waybill::http {

struct Options {
  HostPort address;
  std::shared_ptr<const tls::ServerContext> tls;  ///< Null for plain HTTP.
  std::uint64_t body_bytes_max = std::uint64_t{64} << 20U;
  /// Is charged for sockets, bodies and answers. Null for limits of the server's own.
  Ledger* ledger = nullptr;
  /// At this many, the oldest idle one gives way to a new one.
  std::size_t connections_max = 512;
  /// The threads of each pool that runs handlers. A request waits only for its own pool.
  std::vector<std::size_t> pool_threads = {1};
  /// An index into `pool_threads`; 0 if it is not set. It must not block.
  std::function<std::size_t(const Request&)> pool_of;
  /// For a TLS handshake, and for a request's headers from their first byte.
  std::chrono::milliseconds header_timeout = std::chrono::seconds(10);
  /// For the next request, and for each further piece of a body in either direction.
  std::chrono::milliseconds idle_timeout = std::chrono::seconds(60);
  /// For each piece of an answer, if that is less.
  std::chrono::milliseconds send_timeout = std::chrono::milliseconds::max();
  /// If set, sees a request before a large body is read and may answer in the handler's place, so
  /// that strangers cannot fill memory. Runs as a handler does.
  std::function<std::optional<Response>(const Request&)> screen;
};

/// How many connections, of all its servers together, a ledger has descriptors and memory for.
[[nodiscard]] std::size_t connections_afforded(const Ledger& ledger);

/// Runs on a handler thread, so it may block until another thread has the answer. An exception is
/// logged and answered with 500. HEAD arrives as GET.
using Handler = std::function<Response(const Request&)>;

/// An HTTP/1.1 server. One thread of its own does all socket work; none of its threads takes
/// signals. Destroying it closes every connection, and waits for handlers that are running.
class Server {
 public:
  /// Listening once this returns. An error is one line that names the address and the cause.
  [[nodiscard]] static tl::expected<std::unique_ptr<Server>, std::string> start(Options options,
                                                                                Handler handler);

  Server() = default;
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  virtual ~Server() = default;

  /// What was really bound: a numeric host, and the port that the system chose for port 0.
  [[nodiscard]] virtual HostPort address() const = 0;
};

}  // namespace waybill::http
