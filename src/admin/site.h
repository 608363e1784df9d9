#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "admin/call.h"

namespace waybill::admin {

/// What is served over HTTP by a broker: the API, the metrics and the probes. Requests
/// may come on any number of threads, but never on the broker's.
class Site {
 public:
  /// `hosts` are the names by which it may be reached: see `check_host`.
  Site(const Node& node, std::vector<std::string> hosts);

  [[nodiscard]] http::Response handle(const http::Request& request);

  /// The refusal that a request would get whatever its body.
  [[nodiscard]] std::optional<http::Response> screen(const http::Request& request);

  /// For the metrics listener, which needs no login. It may throw a `Refusal`.
  [[nodiscard]] http::Response scrape(const http::Request& request);

  /// See `Core::stop`.
  void stop() { core_.stop(); }
  [[nodiscard]] bool stopped() { return core_.stopped(); }

 private:
  [[nodiscard]] http::Response respond(const http::Request& request);
  [[nodiscard]] http::Response probe(bool for_publishers);
  /// Finds the endpoint, and checks that the caller may use it.
  [[nodiscard]] std::pair<const Endpoint*, std::shared_ptr<Call>> admit(
      const http::Request& request);

  const Node& node_;
  std::vector<std::string> hosts_;
  Core core_;
  Logins logins_;
  Endpoints endpoints_;
};

}  // namespace waybill::admin
