#pragma once

#include <cstdint>

#include "session/sessions.h"

namespace waybill::protocol {

class Connection;
class Input;

/// Keeps a connection's time: its heartbeats, the wait for its end, and whether it sits on memory
/// that others need.
class Watchdog {
 public:
  Watchdog(Connection& connection, Input& input);

  /// Each may be 0, for never.
  struct Heartbeats {
    std::chrono::milliseconds send_after{};
    std::chrono::milliseconds give_up_after{};
  };

  void start_heartbeats(Heartbeats times);
  /// Call after each read. It may drop the connection.
  void on_read(std::size_t bytes);
  /// Has the connection dropped if it is still there then. Heartbeats end.
  void give_up_after(std::chrono::seconds timeout);
  /// Call when it may have come to hold a reservation or many unread answers.
  void watch_memory();

 private:
  [[nodiscard]] session::SteadyTime silent_at() const;
  void keep_heartbeat();
  void check_memory();

  Connection& connection_;
  Input& input_;
  session::Sessions& sessions_;
  Heartbeats times_;
  session::SteadyTime last_received_;
  session::SteadyTime last_beat_;
  bool seems_silent_ = false;
  session::Deadline heartbeat_{[this] { keep_heartbeat(); }};
  session::Deadline memory_look_{[this] { check_memory(); }};
  session::Deadline end_;
};

}  // namespace waybill::protocol
