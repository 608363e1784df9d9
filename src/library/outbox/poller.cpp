#include "library/outbox/poller.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "library/outbox/failed_rows.h"
#include "library/outbox/session.h"

namespace waybill::outbox {
namespace {

using namespace std::chrono_literals;

constexpr auto kTick = 100ms;
constexpr auto kWatchPublisherEvery = 2ms;
/// Polling costs the application's commits nothing, where NOTIFY would make them take turns. A
/// table that had rows in the last second is polled more often.
constexpr auto kBusyPoll = 3ms;
constexpr auto kIdlePoll = 7ms;
/// What a read that steps over held rows aims to take at most, well short of any time-out.
constexpr auto kLongRead = 3s;

PendingRows::Lines lines_of(const RowPublisher& publisher) {
  return [&publisher](const std::string& key) { return publisher.line(key); };
}

}  // namespace

Poller::Poller(const sql::Source& database, const RelayOptions& options)
    : database_(open_relay_session(database)),
      rows_(*database_, options.batch_bytes),
      held_keys_(*database_),
      lease_(*database_, [this] { return rows_.any_waiting(); }),
      background_jobs_(database, options) {}

std::optional<RowPublisher::Report> Poller::record(RowPublisher& publisher) {
  std::optional<RowPublisher::Report> written = background_jobs_.record(publisher);
  if (written) {
    for (const auto& [id, key] : written->freed_keys) {
      held_keys_.note_freed(key);
    }
  }
  return written;
}

bool Poller::hold_lease(bool wanted) {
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

/// While one batch is read, one is with the broker and up to two are being recorded.
bool Poller::has_room(const RowPublisher::Load& load) const {
  return load.rows + load.sent <= 3 * kBatchRows && load.bytes <= rows_.batch_bytes();
}

void Poller::feed(RowPublisher& publisher) {
  for (std::string& key : background_jobs_.maintain(rows_.floor())) {
    held_keys_.note_freed(std::move(key));
  }
  const RowPublisher::Load load = publisher.load();
  if ((!load.idle() && !lease_.renew()) || !has_room(load)) {
    return;
  }
  if (Clock::now() >= next_timers_) {
    read_timers(publisher);
  }
  if (held_keys_.any_freed()) {
    rows_.floor().reopen(held_keys_.release());
    expects_rows_ = true;
    next_read_ = {};
  }
  if (Clock::now() >= next_read_) {
    read_ordered(publisher);
  }
}

void Poller::read_timers(RowPublisher& publisher) {
  const auto now = Clock::now();
  const bool more_waits = rows_.end_waits();
  PendingRows::Batch due = rows_.read_due(publisher.ids());
  next_timers_ = more_waits || due.more ? now : now + kTick;
  hand_over(std::move(due), publisher);
  // A full read finds whatever the polls have missed.
  expects_rows_ = true;
  next_read_ = now;
}

void Poller::read_ordered(RowPublisher& publisher) {
  const auto now = Clock::now();
  const std::vector<std::int64_t> skip = publisher.ids();
  PendingRows::Batch batch;
  if (expects_rows_ || rows_.has_news(skip)) {
    batch = rows_.read_ordered(skip, lines_of(publisher));
  }
  expects_rows_ = !batch.empty();
  last_row_ = batch.empty() ? last_row_ : now;
  const bool more = batch.more;
  const auto held_through =
      batch.more && !batch.held_back.empty() ? std::optional(batch.held_back.back()) : std::nullopt;
  reach_ids_ = held_through ? reach_ids_ : kReachIdsMin;
  const bool moved = hand_over(std::move(batch), publisher);
  next_read_ = more && moved ? now : now + (now < last_row_ + 1s ? kBusyPoll : kIdlePoll);
  if (held_through && now >= next_read_past_) {
    read_past_held(*held_through, publisher);
  }
}

/// A long backlog takes a while to set aside, so half the time goes to the other keys beyond it.
void Poller::read_past_held(std::int64_t held_through, RowPublisher& publisher) {
  const auto start = Clock::now();
  PendingRows::Batch batch =
      rows_.read_past_held(held_through + reach_ids_, publisher.ids(), lines_of(publisher));
  const auto took = Clock::now() - start;
  next_read_past_ = start + 2 * took;
  reach_ids_ =
      std::clamp(reach_ids_ * (kLongRead / 1ms) / (took / 1ms + 1), kReachIdsMin, kReachIdsMax);
  hand_over(std::move(batch), publisher);
}

bool Poller::hand_over(PendingRows::Batch batch, RowPublisher& publisher) {
  if (batch.empty() || !lease_.renew()) {
    return false;
  }
  const bool any_rows = !batch.rows.empty();
  held_keys_.hold_behind(batch.line_ends);
  publisher.send(std::move(batch.rows));
  return held_keys_.set_aside(batch.held_back) > 0 || any_rows;
}

void Poller::wait(const RowPublisher::Load& load) {
  auto until = Clock::now() + (load.idle() ? kTick : kWatchPublisherEvery);
  if (lease_.held() && has_room(load)) {
    until = std::min({until, next_read_, next_timers_});
  }
  std::this_thread::sleep_until(until);
}

}  // namespace waybill::outbox
