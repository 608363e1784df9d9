#include "outbox/shift.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "outbox/session.h"

namespace waybill::outbox {
namespace {

using namespace std::chrono_literals;

constexpr auto tick = 100ms;
/// Confirms are gathered, to spare the database a commit for each.
constexpr auto record_every = 20ms;
constexpr auto watch_courier_every = 2ms;
/// Polling costs the application's commits nothing, where NOTIFY would make them take turns. A
/// table that had rows in the last second is polled more often.
constexpr auto busy_poll = 3ms;
constexpr auto idle_poll = 7ms;
/// What a read that steps over held rows aims to take at most, well short of any time-out.
constexpr auto long_read = 3s;
/// How long the recording session may stay silent, lest the server take it for idle.
constexpr auto keep_alive_after = 500ms;

/// While one batch is read, one is with the broker and up to two are being recorded.
bool has_room(const Courier::Load& load) {
  return load.rows + load.sent <= 3 * batch_rows && load.bytes <= batch_bytes;
}

}  // namespace

Shift::Shift(const sql::Source& database, const RelayOptions& options)
    : options_(options),
      database_(open_session(database)),
      rows_(*database_),
      held_keys_(*database_),
      lease_(*database_, [this] { return rows_.any_waiting(); }),
      recording_database_(open_session(database)) {}

std::optional<Courier::Report> Shift::record(Courier& courier) {
  std::optional<Courier::Report> written;
  if (recording_.valid()) {
    if (recording_.wait_for(0s) != std::future_status::ready) {
      return written;
    }
    written = recording_.get();
    courier.acknowledge(*written);
    for (const std::string& key : written->freed_keys) {
      held_keys_.note_freed(key);
    }
  }
  const auto now = Clock::now();
  const Courier::Load load = courier.load();
  if (load.unsent > 0 || load.sent >= batch_rows || (load.sent > 0 && now >= next_record_)) {
    next_record_ = now + record_every;
    recording_ = std::async(std::launch::async, [this, report = courier.report()]() mutable {
      Outcomes outcomes(*recording_database_);
      outcomes.mark_sent(report.sent);
      outcomes.mark_failed(report.failures, options_.retry_after);
      return std::move(report);
    });
  } else if (now >= next_record_ + keep_alive_after) {
    next_record_ = now;
    recording_database_->execute("SELECT 1");
  }
  return written;
}

bool Shift::hold_lease(bool wanted) {
  if (!wanted) {
    lease_.release();
  }
  const bool held = wanted && lease_.keep();
  if (held && !active_) {
    held_keys_.mark_failed_rows();
  }
  active_ = held;
  return held;
}

void Shift::feed(Courier& courier) {
  purge();
  const Courier::Load load = courier.load();
  if ((!load.idle() && !lease_.renew()) || !has_room(load)) {
    return;
  }
  if (Clock::now() >= next_timers_) {
    read_timers(courier);
  }
  if (held_keys_.release()) {
    expects_rows_ = true;
    next_read_ = {};
  }
  if (Clock::now() >= next_read_) {
    read_ordered(courier);
  }
}

void Shift::read_timers(Courier& courier) {
  const auto now = Clock::now();
  const bool more_waits = rows_.end_waits();
  const bool more_keys = held_keys_.sweep();
  PendingRows::Batch due = rows_.read_due(courier.ids());
  next_timers_ = more_waits || more_keys || due.more ? now : now + tick;
  hand_over(std::move(due), courier);
  // A full read finds whatever the polls have missed.
  expects_rows_ = true;
  next_read_ = now;
}

void Shift::read_ordered(Courier& courier) {
  const auto now = Clock::now();
  const std::vector<std::int64_t> skip = courier.ids();
  PendingRows::Batch batch;
  if (expects_rows_ || rows_.has_news(skip)) {
    batch = rows_.read_ordered(skip);
  }
  expects_rows_ = !batch.empty();
  last_row_ = batch.empty() ? last_row_ : now;
  next_read_ = batch.more ? now : now + (now < last_row_ + 1s ? busy_poll : idle_poll);
  const auto held_through =
      batch.more && !batch.held_back.empty() ? std::optional(batch.held_back.back()) : std::nullopt;
  reach_ids_ = held_through ? reach_ids_ : reach_ids_min;
  hand_over(std::move(batch), courier);
  if (held_through && now >= next_read_past_) {
    read_past_held(*held_through, courier);
  }
}

/// A long backlog takes a while to set aside, so half the time goes to the other keys beyond it.
void Shift::read_past_held(std::int64_t held_through, Courier& courier) {
  const auto start = Clock::now();
  PendingRows::Batch batch = rows_.read_past_held(held_through + reach_ids_, courier.ids());
  const auto took = Clock::now() - start;
  next_read_past_ = start + 2 * took;
  reach_ids_ =
      std::clamp(reach_ids_ * (long_read / 1ms) / (took / 1ms + 1), reach_ids_min, reach_ids_max);
  hand_over(std::move(batch), courier);
}

void Shift::hand_over(PendingRows::Batch batch, Courier& courier) {
  if (!batch.empty() && lease_.renew()) {
    courier.send(std::move(batch.rows));
    held_keys_.set_aside(batch.held_back);
  }
}

/// A long purge takes a third of the time, which outruns what the rest can add.
void Shift::purge() {
  if (const auto start = Clock::now(); start >= next_purge_) {
    const bool more = Outcomes(*database_).purge(options_.keep_sent);
    next_purge_ = more ? start + 3 * (Clock::now() - start) : start + 1s;
  }
}

void Shift::wait(const Courier::Load& load) {
  auto until = Clock::now() + (load.idle() ? tick : watch_courier_every);
  if (active_ && has_room(load)) {
    until = std::min({until, next_read_, next_timers_, next_purge_});
  }
  std::this_thread::sleep_until(until);
}

}  // namespace waybill::outbox
