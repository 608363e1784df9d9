#include "outbox/shift.h"

#include <poll.h>

#include <algorithm>
#include <utility>

namespace waybill::outbox {
namespace {

using namespace std::chrono_literals;

constexpr auto tick = 100ms;
/// Confirms are gathered, to spare the database a commit for each.
constexpr auto record_every = 20ms;
constexpr auto watch_courier_every = 2ms;
/// Without NOTIFY, a table that had rows in the last second is polled more often.
constexpr auto busy_poll = 3ms;
constexpr auto idle_poll = 25ms;

/// While one batch is read, one is with the broker and up to two are being recorded.
bool has_room(const Courier::Load& load) {
  return load.rows + load.sent <= 3 * batch_rows && load.bytes <= batch_bytes;
}

}  // namespace

Shift::Shift(const sql::Source& database, const RelayOptions& options)
    : options_(options),
      database_(database()),
      rows_(*database_),
      lease_(*database_),
      recording_database_(database()),
      recording_rows_(*recording_database_) {}

std::optional<Courier::Report> Shift::record(Courier& courier) {
  std::optional<Courier::Report> written;
  if (recording_.valid()) {
    if (recording_.wait_for(0s) != std::future_status::ready) {
      return written;
    }
    written = recording_.get();
    courier.acknowledge(*written);
  }
  const auto now = Clock::now();
  const Courier::Load load = courier.load();
  if (load.unsent > 0 || load.sent >= batch_rows || (load.sent > 0 && now >= next_record_)) {
    next_record_ = now + record_every;
    recording_ = std::async(std::launch::async, [this, report = courier.report()]() mutable {
      recording_rows_.mark_sent(report.sent);
      recording_rows_.mark_failed(report.failures, options_.retry_after);
      return std::move(report);
    });
  }
  return written;
}

bool Shift::hold_lease(bool wanted) {
  if (!wanted) {
    lease_.release();
  }
  if (const bool held = wanted && lease_.keep(); held != active_) {
    rows_.listen(held);
    active_ = held;
  }
  return active_;
}

void Shift::feed(Courier& courier) {
  const auto now = Clock::now();
  purge();
  if (!has_room(courier.load())) {
    return;
  }
  if (now >= next_timers_) {
    const bool more_waits = rows_.end_waits();
    PendingRows::Batch due = rows_.read_due(courier.ids());
    next_timers_ = more_waits || due.more ? now : now + tick;
    next_read_ = now;
    courier.send(std::move(due.rows));
  }
  if (database_->take_notifications() || now >= next_read_) {
    PendingRows::Batch batch = rows_.read_ordered(courier.ids());
    last_row_ = batch.rows.empty() ? last_row_ : now;
    const auto poll = now < last_row_ + 1s ? busy_poll : idle_poll;
    next_read_ = batch.more ? now : now + (database_->notification_socket() < 0 ? poll : tick);
    courier.send(std::move(batch.rows));
  }
}

/// A long purge takes a third of the time, which outruns what the rest can add.
void Shift::purge() {
  if (const auto start = Clock::now(); start >= next_purge_) {
    const bool more = rows_.purge(options_.keep_sent);
    next_purge_ = more ? start + 3 * (Clock::now() - start) : start + 1s;
  }
}

void Shift::wait(const Courier::Load& load) {
  const auto now = Clock::now();
  // One that came with an answer has already been taken from the socket.
  if (database_->take_notifications()) {
    next_read_ = now;
  }
  auto until = now + (load.idle() ? tick : watch_courier_every);
  if (active_ && has_room(load)) {
    until = std::min({until, next_read_, next_timers_, next_purge_});
  }
  if (until > now) {
    pollfd socket{.fd = database_->notification_socket(), .events = POLLIN};
    const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(until - now);
    poll(&socket, 1, static_cast<int>(timeout.count()));
  }
}

}  // namespace waybill::outbox
