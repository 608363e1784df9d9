#include "library/outbox/row_publisher.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/text.h"
#include "wire/amqp091/names.h"

namespace waybill::outbox {
namespace {

/// The relay bounds what it reads, so publishing need never block. Nor is anything resent behind
/// its back: by then another relay may have sent the row.
constexpr PublisherOptions kPublisherOptions{
    .window = std::numeric_limits<std::size_t>::max() / 2,
    .window_bytes = std::numeric_limits<std::size_t>::max() / 2,
    .resend = false};

/// The broker takes the text "true" too.
bool is_cancel(const Message& message) {
  const Value* cancel = message.headers.find(amqp::header::kScheduleCancel);
  return cancel != nullptr && (*cancel == Value(true) || *cancel == Value("true"));
}

std::int64_t id_of(std::int64_t id) { return id; }
std::int64_t id_of(const RowName& row) { return row.id; }
std::int64_t id_of(const Failure& failure) { return failure.name.id; }

/// `done` is some of `items`, in the same order.
template <typename T>
void erase_done(std::vector<T>& items, const std::vector<T>& done) {
  std::vector<T> rest;
  auto next = done.begin();
  for (T& item : items) {
    if (next != done.end() && id_of(*next) == id_of(item)) {
      ++next;
    } else {
      rest.push_back(std::move(item));
    }
  }
  items = std::move(rest);
}

}  // namespace

void RowPublisher::Report::leave_out(const std::set<std::int64_t>& ids) {
  const auto is_named = [&](const auto& item) { return ids.contains(id_of(item)); };
  std::erase_if(sent, is_named);
  std::erase_if(failures, is_named);
  std::erase_if(freed_keys, [&](const auto& freed) { return is_named(freed.first); });
}

RowPublisher::RowPublisher(std::string_view broker_urls, const ConnectionOptions& options,
                           int max_tries)
    : max_tries_(max_tries),
      connection_(broker_urls, options),
      publisher_(connection_, kPublisherOptions) {}

void RowPublisher::send(std::vector<PendingRow> rows) {
  std::unique_lock lock(mutex_);
  for (PendingRow& row : rows) {
    window_.admit(std::move(row));
  }
  launch(std::move(lock));
}

void RowPublisher::drop_waiting() {
  const std::lock_guard lock(mutex_);
  window_.drop_waiting();
}

RowPublisher::Report RowPublisher::report() const {
  const std::lock_guard lock(mutex_);
  return report_;
}

void RowPublisher::acknowledge(const Report& report) {
  const std::lock_guard lock(mutex_);
  for (const Failure& failure : report.failures) {
    window_.withdraw(failure.name.id);
  }
  for (const std::int64_t id : report.unanswered) {
    window_.withdraw(id);
  }
  for (const auto& [id, key] : report.freed_keys) {
    report_.freed_keys.erase(id);
  }
  erase_done(report_.sent, report.sent);
  erase_done(report_.failures, report.failures);
  erase_done(report_.unanswered, report.unanswered);
}

std::vector<std::int64_t> RowPublisher::ids() const {
  std::unique_lock lock(mutex_);
  std::vector<std::int64_t> ids = window_.ids();
  for (const RowName& row : report_.sent) {
    ids.push_back(row.id);
  }
  lock.unlock();
  std::ranges::sort(ids);
  return ids;
}

Line RowPublisher::line(const std::string& key) const {
  const std::lock_guard lock(mutex_);
  return window_.line(key);
}

RowPublisher::Load RowPublisher::load() const {
  const std::lock_guard lock(mutex_);
  return {.rows = window_.size(),
          .bytes = window_.bytes(),
          .sent = report_.sent.size(),
          .unsent = report_.failures.size() + report_.unanswered.size(),
          .freed_keys = report_.freed_keys.size()};
}

void RowPublisher::launch(std::unique_lock<std::mutex> lock) {
  std::vector<std::pair<std::int64_t, Message>> leaving;
  window_.launch([&](PendingRow& row) {
    if (row.defect.empty()) {
      leaving.emplace_back(row.name.id, std::move(row.message));
    } else {
      fail(row, row.defect);
    }
  });
  lock.unlock();
  for (const auto& [id, message] : leaving) {
    publisher_.publish(message, [this, row = id, cancel = is_cancel(message)](
                                    const Outcome& outcome) { settle(row, cancel, outcome); });
  }
}

void RowPublisher::settle(std::int64_t id, bool is_cancel, const Outcome& outcome) {
  std::unique_lock lock(mutex_);
  if (outcome.confirmed() || (is_cancel && outcome.status == Outcome::Status::returned)) {
    const PendingRow& row = window_.at(id);
    report_.sent.push_back(row.name);
    if (!row.held_key.empty()) {
      report_.freed_keys.emplace(id, row.held_key);
    }
    window_.finish(id);
    launch(std::move(lock));
  } else if (outcome.status == Outcome::Status::unknown) {
    report_.unanswered.push_back(id);
  } else {
    fail(window_.at(id), outcome.reason);
  }
}

void RowPublisher::fail(const PendingRow& row, std::string_view reason) {
  // A reason may quote bytes that a text column would refuse.
  constexpr std::size_t kReasonBytesMax = 1'000;
  report_.failures.push_back({.name = row.name,
                              .tries = row.tries,
                              .reason = printable(reason.substr(0, kReasonBytesMax)),
                              .last = row.tries >= max_tries_ - 1});
}

}  // namespace waybill::outbox
