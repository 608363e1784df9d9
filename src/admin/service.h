#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "admin/node.h"
#include "net/http/message.h"

namespace waybill::http {
class Server;
struct Options;
}  // namespace waybill::http
namespace waybill::tls {
class ServerContext;
}

namespace waybill::admin {

class Site;

/// Answers a request, or with `screening` gives only the refusal that it would get whatever its
/// body. It may block.
using Answerer = std::function<std::optional<http::Response>(const http::Request&, bool screening)>;

struct Options {
  HostPort http{"127.0.0.1", 15672};
  std::optional<HostPort> https;
  std::optional<HostPort> metrics;
  std::shared_ptr<const tls::ServerContext> tls;
  std::vector<std::string> hosts;
  std::uint64_t body_bytes_max = std::uint64_t{64} << 20U;
  std::string node_name = "waybill";
  std::function<std::string()> more_metrics;  ///< See `Node`.

  /// For a server that has a broker only at times: it gets every request. See `Service::open_site`.
  Answerer forwarder;
};

/// The HTTP listeners and their threads. Make it on the broker's thread before the server runs,
/// and destroy it there afterwards. Until the server runs, requests wait.
class Service {
 public:
  /// Throws a `std::runtime_error` if it cannot listen.
  Service(server::Server& server, const Options& options);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service();

  /// Logs its addresses. Left for later, so that a start that is refused prints only the reason.
  void announce() const;

  /// With a forwarder, call these at the start of each broker, and after its last turn.
  [[nodiscard]] Answerer open_site();
  void close_site();

  /// What a follower tells its leader, which answers for it. Any thread may call it.
  [[nodiscard]] std::string report(const server::Resources::Figures& used, std::size_t sockets);

 private:
  void listen(const Options& options, const HostPort& address, bool over_tls);
  void listen_for_scrapes(const HostPort& address);
  void add_listener(std::string protocol, http::Options options,
                    std::function<http::Response(const http::Request&)> handler);
  /// Each node answers for itself, whether or not it has the broker.
  [[nodiscard]] http::Response scrape(const http::Request& request);

  Node node_;
  std::vector<std::string> hosts_;
  std::mutex mutex_;  ///< For the two below, which scrapes read.
  std::shared_ptr<Site> site_;
  server::Resources::Figures reported_;
  Answerer answer_;
  std::vector<std::unique_ptr<http::Server>> servers_;
};

}  // namespace waybill::admin
