#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "cluster/etcd_monitor.h"
#include "cluster/etcd_threads.h"
#include "cluster/forwarder.h"
#include "cluster/node.h"
#include "cluster/peers.h"
#include "cluster/tunnels.h"
#include "server/server.h"

namespace waybill::cluster {

/// Runs a server as a node of a cluster, with real sockets, clocks and etcd. All of it belongs to
/// the core thread. Every failure throws one line that names the cause.
class Process final : Environment {
 public:
  /// What the program does when this node starts and stops leading.
  struct LeaderHooks {
    /// Called in the broker's first turn. Returns what answers HTTP for it.
    std::function<Forwarder::Site()> open;
    /// Called after its last turn.
    std::function<void()> close;
    /// What this node tells a leader of itself. Called on another thread, while it has no broker.
    std::function<std::string(const server::Resources::Figures&, std::size_t sockets)> report;
  };

  /// Takes the peer port, and touches no file.
  Process(server::Server& server, const Options& options);

  [[nodiscard]] const std::string& name() const { return settings_.name; }
  [[nodiscard]] Forwarder& forwarder() { return forwarder_; }

  /// Locks the data directory and takes part until the server is stopped. False if it ended
  /// because its store showed damage: a new process on the same directory then takes a new copy.
  [[nodiscard]] bool run(LeaderHooks hooks);

 private:
  void renew(const Presence& presence, bool announce) override { etcd_.renew(presence, announce); }
  void read() override;
  void replace(std::int64_t revision, const Record& record) override;
  std::shared_ptr<PeerConnection> dial(const std::string& address) override {
    return peers_.dial(address);
  }
  void start_serving(store::Store& store) override;
  void stop_serving() override;
  std::uint64_t random() override { return new_id(); }

  /// Returns how long the next turn may wait for events.
  [[nodiscard]] std::chrono::nanoseconds turn(std::chrono::nanoseconds timeout);
  void on_call(Kind kind, std::unique_ptr<Wire>& wire);
  void refresh_report(Time now);
  void tear_down();

  server::Server& server_;
  PeerSecurity security_;
  Peers peers_;
  NodeSettings settings_;
  Tunnels tunnels_;
  Forwarder forwarder_;
  EtcdThreads etcd_;
  EtcdMonitor etcd_monitor_;
  server::Resources resources_;
  Time report_at_;
  LeaderHooks hooks_;
  Forwarder::Site site_;
  std::unique_ptr<store::Disk> disk_;
  std::optional<DataDirectory> directory_;
  std::optional<Node> node_;
};

}  // namespace waybill::cluster
