#include "library/outbox/shift.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "library/outbox/failed_rows.h"
#include "library/outbox/session.h"

namespace waybill::outbox {
namespace {

using namespace std::chrono_literals;

constexpr auto tick = 100ms;
constexpr auto watch_courier_every = 2ms;
/// Polling costs the application's commits nothing, where NOTIFY would make them take turns. A
/// table that had rows in the last second is polled more often.
constexpr auto busy_poll = 3ms;
constexpr auto idle_poll = 7ms;
/// What a read that steps over held rows aims to take at most, well short of any time-out.
constexpr auto long_read = 3s;

/// While one batch is read, one is with the broker and up to two are being recorded.
bool has_room(const Courier::Load& load) {
  return load.rows + load.sent <= 3 * batch_rows && load.bytes <= batch_bytes;
}

PendingRows::Lines lines_of(const Courier& courier) {
  return [&courier](const std::string& key) { return courier.line(key); };
}

}  // namespace

Shift::Shift(const sql::Source& database, const RelayOptions& options)
    : database_(open_relay_session(database)),
      rows_(*database_),
      held_keys_(*database_),
      lease_(*database_, [this] { return rows_.any_waiting(); }),
      back_office_(database, options) {}

std::optional<Courier::Report> Shift::record(Courier& courier) {
  std::optional<Courier::Report> written = back_office_.record(courier);
  if (written) {
    for (const auto& [id, key] : written->freed_keys) {
      held_keys_.note_freed(key);
    }
  }
  return written;
}

bool Shift::hold_lease(bool wanted) {
  if (!wanted) {
    lease_.release();
  }
  const bool was_held = lease_.held();
  const bool held = wanted && lease_.keep();
  if (held && !was_held) {
    FailedRows(*database_).review();
    rows_.floor().reset();
  }
  return held;
}

void Shift::feed(Courier& courier) {
  for (std::string& key : back_office_.keep_house(rows_.floor())) {
    held_keys_.note_freed(std::move(key));
  }
  const Courier::Load load = courier.load();
  if ((!load.idle() && !lease_.renew()) || !has_room(load)) {
    return;
  }
  if (Clock::now() >= next_timers_) {
    read_timers(courier);
  }
  if (held_keys_.any_freed()) {
    rows_.floor().reopen(held_keys_.release());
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
  PendingRows::Batch due = rows_.read_due(courier.ids());
  next_timers_ = more_waits || due.more ? now : now + tick;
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
    batch = rows_.read_ordered(skip, lines_of(courier));
  }
  expects_rows_ = !batch.empty();
  last_row_ = batch.empty() ? last_row_ : now;
  const bool more = batch.more;
  const auto held_through =
      batch.more && !batch.held_back.empty() ? std::optional(batch.held_back.back()) : std::nullopt;
  reach_ids_ = held_through ? reach_ids_ : reach_ids_min;
  const bool moved = hand_over(std::move(batch), courier);
  next_read_ = more && moved ? now : now + (now < last_row_ + 1s ? busy_poll : idle_poll);
  if (held_through && now >= next_read_past_) {
    read_past_held(*held_through, courier);
  }
}

/// A long backlog takes a while to set aside, so half the time goes to the other keys beyond it.
void Shift::read_past_held(std::int64_t held_through, Courier& courier) {
  const auto start = Clock::now();
  PendingRows::Batch batch =
      rows_.read_past_held(held_through + reach_ids_, courier.ids(), lines_of(courier));
  const auto took = Clock::now() - start;
  next_read_past_ = start + 2 * took;
  reach_ids_ =
      std::clamp(reach_ids_ * (long_read / 1ms) / (took / 1ms + 1), reach_ids_min, reach_ids_max);
  hand_over(std::move(batch), courier);
}

bool Shift::hand_over(PendingRows::Batch batch, Courier& courier) {
  if (batch.empty() || !lease_.renew()) {
    return false;
  }
  const bool any_rows = !batch.rows.empty();
  held_keys_.hold_behind(batch.line_ends);
  courier.send(std::move(batch.rows));
  return held_keys_.set_aside(batch.held_back) > 0 || any_rows;
}

void Shift::wait(const Courier::Load& load) {
  auto until = Clock::now() + (load.idle() ? tick : watch_courier_every);
  if (lease_.held() && has_room(load)) {
    until = std::min({until, next_read_, next_timers_});
  }
  std::this_thread::sleep_until(until);
}

}  // namespace waybill::outbox
