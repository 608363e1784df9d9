#include "library/outbox/maintenance.h"

namespace waybill::outbox {
namespace {

using namespace std::chrono_literals;

/// When a task that began at `start` is due again, if it is to take a fiftieth of the time.
Maintenance::Clock::time_point after_rest(Maintenance::Clock::time_point start) {
  const auto now = Maintenance::Clock::now();
  return now + std::clamp<Maintenance::Clock::duration>(49 * (now - start), 100ms, 5s);
}

}  // namespace

Maintenance::Maintenance(sql::Connection& database, std::chrono::milliseconds keep_sent)
    : keep_sent_(keep_sent),
      floor_(database),
      failed_rows_(database),
      held_keys_(database),
      outcomes_(database) {}

Maintenance::Findings Maintenance::work() {
  Findings findings;
  if (const auto start = Clock::now(); start >= next_survey_) {
    findings.floor = floor_.find();
    next_survey_ = after_rest(start);
  }
  if (const auto start = Clock::now(); start >= next_review_) {
    if (failed_rows_.review()) {
      hurried_rounds_ = 2;  // The round under way may have passed the freed key.
      next_sweep_ = start;
    }
    next_review_ = after_rest(start);
  }
  if (Clock::now() >= next_sweep_) {
    findings.freed_keys = sweep();
  }
  if (Clock::now() >= next_purge_) {
    purge();
  }
  return findings;
}

std::vector<std::string> Maintenance::sweep() {
  const auto start = Clock::now();
  const auto until = start + (hurried_rounds_ > 0 ? 20ms : 2ms);
  std::vector<std::string> freed;
  bool more = held_keys_.sweep(freed);
  while (more && Clock::now() < until) {
    more = held_keys_.sweep(freed);
  }
  if (!more && hurried_rounds_ > 0) {
    --hurried_rounds_;
  }
  next_sweep_ = hurried_rounds_ > 0 ? start + 2 * (Clock::now() - start) : after_rest(start);
  return freed;
}

/// A long purge takes a third of the time, which outruns what the rest can add.
void Maintenance::purge() {
  const auto start = Clock::now();
  const bool more = outcomes_.purge(keep_sent_);
  next_purge_ = more ? start + 3 * (Clock::now() - start) : std::max(start + 1s, after_rest(start));
}

}  // namespace waybill::outbox
