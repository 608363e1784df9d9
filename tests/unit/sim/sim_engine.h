#pragma once

#include <algorithm>
#include <functional>
#include <list>
#include <string>

#include "server/engine.h"
#include "sim/sim_client.h"
#include "sim/sim_disk.h"
#include "sim/sim_store.h"

namespace waybill::sim {

/// An engine on a simulated disk and clock, with any number of clients in memory.
class SimEngine {
 public:
  explicit SimEngine(const server::Limits& limits = {}, const store::Options& sizes = {.log_id = 1})
      : store_(disk_, 1, sizes),
        ledger_(limits.memory_bytes_max, 1U << 20U),
        engine_({store_.store, store_.workers, ledger_, passwords_}, limits, {.seed = 1}, now_) {
    broker().users().put("guest", access::guest_password_hash(), {});
    broker().users().grant("guest", "/", {".*", ".*", ".*"});
  }

  /// What the next turns are told.
  std::string alarm;
  std::uint64_t memory_bytes = 0;

  [[nodiscard]] server::Engine& engine() { return engine_; }
  [[nodiscard]] broker::Broker& broker() { return engine_.broker(); }
  [[nodiscard]] broker::Vhost& vhost() { return *broker().find_vhost("/"); }
  [[nodiscard]] Ledger& ledger() { return ledger_; }
  [[nodiscard]] SimWorkers& workers() { return store_.workers; }
  [[nodiscard]] std::list<SimClient>& clients() { return clients_; }

  /// A client that has sent nothing yet.
  SimClient& connect() {
    SimClient& client = clients_.emplace_back();
    client.attach(engine_.connect(client, {.loopback = true}));
    return client;
  }
  /// The same, logged in and with channel 1 open, once some turns have run.
  SimClient& open(std::string_view vhost = "/", std::uint16_t heartbeat = 0) {
    SimClient& client = connect();
    client.log_in(vhost, heartbeat);
    return client;
  }

  /// Lets time pass, without a turn.
  void pass(Duration span) {
    now_.wall += span;
    now_.steady += span;
  }

  /// One turn, and then every job that is not held. False if nothing is left to do at this time.
  bool turn() {
    const Work before = broker().meter().done();
    engine_.set_time(now_);
    for (SimClient& client : clients_) client.poll();
    const auto next = engine_.turn({.alarm = alarm, .memory_bytes = memory_bytes});
    longest_turn_ = std::max(longest_turn_, broker().meter().done() - before);
    bool busy = next.wall <= now_.wall;
    for (SimClient& client : clients_) {
      client.read();
      busy |= client.has_news();
    }
    while (store_.workers.step()) busy = true;
    return busy;
  }
  /// Takes turns only for as long as the server would, without waiting.
  void settle() {
    for (int turns = 0; turn(); ++turns) require(turns < 100'000, "the engine never rests");
  }
  /// Settles after each step.
  void advance(Duration span, Duration step = std::chrono::seconds(1)) {
    for (settle(); span > Duration{}; span -= step) {
      pass(std::min(span, step));
      settle();
    }
  }

  /// The most work that one turn has done since the last call.
  [[nodiscard]] Work take_longest_turn() { return std::exchange(longest_turn_, 0); }

 private:
  server::Engine::Time now_{time_of(1'700'000'000'000'000), {}};
  SimDisk disk_{1};
  SimStore store_;
  Ledger ledger_;
  access::PasswordChecker passwords_;
  std::list<SimClient> clients_;
  server::Engine engine_;
  Work longest_turn_ = 0;
};

}  // namespace waybill::sim
