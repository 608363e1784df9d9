#include "protocol/watchdog.h"

#include <algorithm>

#include "base/log.h"
#include "protocol/connection.h"

namespace waybill::protocol {
namespace {

constexpr std::size_t kHoardedBytesMin = 1U << 20U;

}  // namespace

Watchdog::Watchdog(Connection& connection, Input& input)
    : connection_(connection),
      input_(input),
      sessions_(connection.sessions()),
      end_([&connection] { connection.drop(); }) {}

void Watchdog::start_heartbeats(Heartbeats times) {
  times_ = times;
  last_received_ = last_beat_ = sessions_.now();
  if (times.send_after.count() > 0 || times.give_up_after.count() > 0) keep_heartbeat();
}

session::SteadyTime Watchdog::silent_at() const {
  if (times_.give_up_after.count() == 0) return session::SteadyTime::max();
  return last_received_ + times_.give_up_after;
}

void Watchdog::on_read(std::size_t bytes) {
  if (bytes > 0) last_received_ = sessions_.now();
  if (!std::exchange(seems_silent_, false) || sessions_.now() < silent_at()) return;
  log::warn("closing connection {}: no heartbeat for {} s", connection_.info().name(),
            floor<std::chrono::seconds>(times_.give_up_after).count());
  connection_.drop();
}

void Watchdog::keep_heartbeat() {
  const session::SteadyTime now = sessions_.now();
  if (connection_.is_held_up()) last_received_ = now;
  // A busy broker may only have failed to look, so the verdict waits for one more read.
  seems_silent_ = now >= silent_at();
  if (seems_silent_) connection_.on_readable();

  Output& output = connection_.output();
  last_beat_ = std::max(last_beat_, output.last_progress());
  const bool beats = times_.send_after.count() > 0;
  const auto period = beats ? times_.send_after : times_.give_up_after;
  if (now - last_beat_ >= period) {
    if (beats && output.empty()) connection_.conversation().send_heartbeat();
    last_beat_ = now;
  }
  const session::SteadyTime next_beat = last_beat_ + period;
  sessions_.call_by(heartbeat_, seems_silent_ ? next_beat : std::min(next_beat, silent_at()));
}

void Watchdog::give_up_after(std::chrono::seconds timeout) {
  heartbeat_.unlink();
  seems_silent_ = false;
  end_.unlink();
  sessions_.call_by(end_, sessions_.now() + timeout);
}

void Watchdog::watch_memory() {
  if (input_.has_reserved() || connection_.output().answer_bytes() > kHoardedBytesMin) {
    sessions_.call_by(memory_look_, sessions_.now() + session::kStallTimeout);
  }
}

void Watchdog::check_memory() {
  const session::Memory& memory = sessions_.memory();
  const Output& output = connection_.output();
  // Deliveries are kept within bounds, but returned messages have nowhere else to wait.
  if (memory.is_short() && output.answer_bytes() > kHoardedBytesMin &&
      sessions_.now() - output.last_progress() >= session::kStallTimeout) {
    log::warn("closing connection {}: memory is short, and it does not read its answers",
              connection_.info().name());
    return connection_.drop();
  }
  if (input_.is_stuck() && !input_.is_readable() && (memory.is_contended() || memory.is_low())) {
    connection_.fail_for(
        Closure::stalled,
        "a frame has stopped arriving, and other clients wait for the memory it holds");
    return connection_.finish();
  }
  watch_memory();
}

}  // namespace waybill::protocol
