#pragma once

#include <chrono>
#include <functional>
#include <vector>

#include "cli/bench/connection.h"

namespace waybill::bench {

/// Wall time, since that is what brokers schedule by.
using Clock = std::chrono::system_clock;
using Time = Clock::time_point;

void throw_if_stopped(const Target& target);

/// One connection that a `Loop` drives.
class Peer {
 public:
  virtual ~Peer() = default;

  /// Handles what has arrived.
  virtual void read() = 0;

  struct Wish {
    bool to_write = false;  ///< Call `write` again once the socket has room.
    Time wake_at = Time::max();
  };
  /// Sends one batch at most. Called on every turn, unless the peer waits for room.
  virtual Wish write() = 0;

  [[nodiscard]] virtual Socket& socket() = 0;
  /// Blocks until the broker has agreed.
  virtual void close() = 0;
};

/// Runs peers on the calling thread. They must outlive its last `run_until`.
class Loop {
 public:
  explicit Loop(const Target& target);

  void add(Peer& peer);
  void remove(Peer& peer);

  /// Returns false if no socket has moved for the target's timeout plus `expected_silence`.
  /// Throws if the target's stop is requested.
  bool run_until(const std::function<bool()>& done, Clock::duration expected_silence = {});

 private:
  struct Entry {
    Peer* peer;  ///< Null once removed.
    bool waits_for_room = false;
    bool has_room = false;
  };

  Time write_all();
  bool read_all(Time deadline);
  void watch(int operation, const Entry& entry);

  const Target& target_;
  Descriptor epoll_;
  std::vector<Entry> entries_;
};

}  // namespace waybill::bench
