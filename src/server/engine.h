#pragma once

#include <chrono>
#include <functional>
#include <string_view>

#include "base/ledger.h"
#include "broker/broker.h"
#include "protocol/connections.h"
#include "session/sessions.h"

namespace waybill::server {

using protocol::Connections;
using session::Limits;
using session::SteadyTime;

/// A broker on its store, with its sessions and connections: one unit that shares nothing with any
/// other. It has no sockets and no threads, and reads no clock, so the server and the simulators
/// run the very same turn.
///
/// Destroying it is as abrupt as a crash: it sends nothing, and gives nothing back.
class Engine {
 public:
  struct Time {
    WallTime wall;
    SteadyTime steady;
  };

  /// All of it must outlive the engine.
  struct Environment {
    store::Store& store;
    store::Workers& workers;
    Ledger& ledger;
    access::PasswordChecker& passwords;
    session::TokenChecker tokens;  ///< Empty if there is no issuer.
  };

  /// What its owner has to say about one turn. Each call may be left out.
  struct Turn {
    std::string_view alarm;          ///< Its own reason to block publishers, such as a full disk.
    std::uint64_t memory_bytes = 0;  ///< What the process is measured to use.
    /// Whether a sync may start before the deliveries are made. Without that, the changes of a turn
    /// are all in one batch.
    bool syncs_early = true;
    std::function<void()> after_input;   ///< For work that other threads have posted.
    std::function<void()> after_commit;  ///< Called whenever a batch may have been sealed early.
    std::function<void()> before_end;  ///< The turn has made its changes, and sent nothing of them.
  };

  Engine(const Environment& environment, const Limits& limits, const broker::Options& options,
         Time now);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  [[nodiscard]] broker::Broker& broker() { return broker_; }
  [[nodiscard]] session::Sessions& sessions() { return sessions_; }
  [[nodiscard]] Connections& connections() { return connections_; }

  /// Takes a client. `transport` must live until it is closed, or the engine is destroyed.
  protocol::TransportListener& connect(protocol::Transport& transport, net::Peer peer) {
    return connections_.open(transport, std::move(peer));
  }

  /// Call it before a turn. A transport may also call it when it has received something.
  void set_time(Time now);

  /// Does about a millisecond of each kind of work. Returns when the next turn is wanted, by
  /// whichever clock gets there first, unless a transport or a job has news before that.
  [[nodiscard]] Time turn(const Turn& turn);

  /// Sends the confirms that are due, and tells every client why it is closed. That spends no
  /// attempt.
  void close_clients(std::string_view reason) { connections_.shut_down(reason); }

 private:
  void commit_early(const Turn& turn);

  SteadyTime started_at_;
  broker::Broker broker_;
  session::Sessions sessions_;
  Connections connections_;
};

}  // namespace waybill::server
