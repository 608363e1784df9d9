#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "cluster/node.h"
#include "cluster/wire.h"
#include "net/http/message.h"

namespace waybill::cluster {

/// Brings each HTTP request to the leader, with the client's own address and this node's name.
class Forwarder {
 public:
  /// Answers a request on this node, or with `screening` gives only the refusal that it would get
  /// whatever its body. It may block.
  using Site = std::function<std::optional<http::Response>(const http::Request&, bool screening)>;

  Forwarder(std::string node_name, const PeerSecurity& security)
      : node_name_(std::move(node_name)), security_(security) {}
  Forwarder(const Forwarder&) = delete;
  Forwarder& operator=(const Forwarder&) = delete;
  ~Forwarder() { stop(); }

  /// Like a `Site`, on any thread but the core's. Answers 503 if no leader turns up soon.
  [[nodiscard]] std::optional<http::Response> answer(const http::Request& request, bool screening);

  // For the core thread.

  /// `site` answers requests while this node is the leader.
  void set_leader(const std::optional<LeaderAddress>& leader, const Site& site);

  /// `/syncz` passes until then, so that a core that is stuck does not vouch for itself.
  void set_in_sync_until(Time until) { in_sync_until_.store(until, std::memory_order_relaxed); }

  /// The leader's end: answers a call whose first message is `Kind::request`, on a new thread.
  void serve(std::unique_ptr<Wire> wire);

  /// Ends every wait, and the threads. Requires that no site blocks any more.
  void stop();

 private:
  class Exchange;

  struct Worker {
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  [[nodiscard]] bool holds(const LeaderAddress& leader);

  std::string node_name_;
  const PeerSecurity& security_;
  std::atomic<Time> in_sync_until_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<LeaderAddress> leader_;
  Site site_;
  bool stopped_ = false;
  std::list<Worker> workers_;
};

}  // namespace waybill::cluster
