#pragma once

#include <boost/json/fwd.hpp>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/options.h"

namespace waybill::cluster {

/// Requests to etcd's JSON gateway. It logs in whenever etcd asks for that, so a login may be given
/// whether authentication is on or off. One thread at a time may use it.
class EtcdGateway {
 public:
  explicit EtcdGateway(EtcdSettings settings);
  EtcdGateway(const EtcdGateway&) = delete;
  EtcdGateway& operator=(const EtcdGateway&) = delete;
  ~EtcdGateway() = default;

  /// Tries each URL and each address of its host, starting with the last that worked, so `request`
  /// must be safe to repeat. Throws EtcdError if none does it.
  boost::json::object call(std::string_view path, const boost::json::object& request);

 private:
  boost::json::object call_url(std::string_view path, const boost::json::object& request);
  boost::json::object call_member(std::string_view path, const boost::json::object& request);
  void log_in();
  boost::json::object post(std::string_view path, const boost::json::object& request,
                           long milliseconds);

  /// Empty for a host with only one address. The one that was used last comes last.
  [[nodiscard]] std::vector<std::string> alternative_addresses() const;

  EtcdSettings settings_;
  std::unique_ptr<void, void (*)(void*)> curl_;
  std::size_t url_ = 0;
  std::string address_;  ///< Where to reach that URL's host; empty to let curl choose.
  std::string token_;
  std::string answer_;
};

}  // namespace waybill::cluster
