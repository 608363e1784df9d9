#pragma once

#include <list>
#include <memory>
#include <optional>

#include "cluster/node.h"
#include "cluster/wire.h"
#include "server/server.h"

namespace waybill::cluster {

/// Brings each AMQP client to the leader: to this node's own broker, or through a connection of its
/// own that first tells the leader who the client is. A client waits a while for a leader, and is
/// closed when the one that it has is gone. For the core thread.
class Tunnels {
 public:
  Tunnels(server::Server& server, const PeerSecurity& security);
  Tunnels(const Tunnels&) = delete;
  Tunnels& operator=(const Tunnels&) = delete;
  ~Tunnels();

  void admit(net::Stream client, net::Peer peer);

  /// The leader's end: gives the broker a call whose first message is `Kind::client`.
  void adopt(std::unique_ptr<Wire>& wire);

  /// `serving` says whether this node's broker takes clients. Call it after the loop's events.
  void tend(const std::optional<LeaderAddress>& leader, bool serving, Time now);

  [[nodiscard]] std::size_t size() const { return tunnels_.size(); }

 private:
  class Tunnel;

  server::Server& server_;
  const PeerSecurity& security_;
  std::list<Tunnel> tunnels_;
  std::optional<LeaderAddress> leader_;
  Time leader_seen_at_ = std::chrono::steady_clock::now();
  Time tend_at_;
};

}  // namespace waybill::cluster
