#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "admin/host.h"

namespace waybill::http {
class Server;
}
namespace waybill::tls {
class ServerContext;
}

namespace waybill::admin {

class Site;

/// What a broker is given before it serves.
struct Provision {
  std::string admin_user;
  std::string admin_password;
  std::string admin_password_file;
  std::string definitions_file;
};

/// Imports the definitions, and makes the first administrator: the one that is named, or else
/// guest. Call it in the broker's first turn. Throws a `std::runtime_error` that names the cause,
/// and then the turn must not be committed.
void provision(broker::Broker& broker, const Provision& given);

struct Options {
  std::optional<HostPort> http;
  std::optional<HostPort> https;
  std::shared_ptr<const tls::ServerContext> tls;
  std::vector<std::string> hosts;
  std::uint64_t body_bytes_max = std::uint64_t{64} << 20U;
};

/// The HTTP listeners and their threads. Make it and destroy it on the broker's thread; it may be
/// destroyed only after the broker's last turn.
class Service {
 public:
  /// Throws a `std::runtime_error` if it cannot listen.
  Service(broker::Broker& broker, Host& host, const Options& options);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service();

  [[nodiscard]] const std::vector<Listener>& listeners() const { return listeners_; }

 private:
  void listen(const Options& options, const HostPort& address, bool over_tls);

  std::unique_ptr<Site> site_;
  std::vector<std::unique_ptr<http::Server>> servers_;
  std::vector<Listener> listeners_;
};

}  // namespace waybill::admin
