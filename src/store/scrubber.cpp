#include "store/scrubber.h"

#include <algorithm>
#include <set>

#include "store/recovery.h"

namespace waybill::store {
namespace {

constexpr Duration kScrubRestMin = std::chrono::seconds(5);

/// Checks the newest checkpoint, or the one before it. It is opened on the worker.
FileCheck check_by_age(Disk& disk, std::size_t age) {
  return {"a checkpoint", [&disk, age](std::uint64_t from) {
            const auto numbers = newest_checkpoints(list_files(disk));
            if (age >= numbers.size()) return Findings{.done = true};
            const std::string name = FileName{FileKind::checkpoint, numbers[age]}.text();
            try {
              return check_of_checkpoint(name, disk.open(name)).step(from);
            } catch (const DiskRefusal&) {
              return Findings{.done = true};  // A newer one has just replaced it.
            }
          }};
}

}  // namespace

WallTime Scrubber::step(WallTime now, const Checkpoint& checkpoint) {
  if (bytes_per_second_ == 0 || checking_) return kNever;
  if (!paused_at_ || *paused_at_ > now) paused_at_ = now;
  if (now < *paused_at_ + pause_) return *paused_at_ + pause_;
  paused_at_ = now;
  if (targets_.empty()) plan_pass(checkpoint);
  auto check = targets_.back()();
  if (!check) {
    on_findings({.done = true});
    return now + pause_;
  }
  checking_ = true;
  mender_.check(JobKind::merge, std::move(*check), from_,
                [this](const Findings& findings) { on_findings(findings); });
  return kNever;
}

void Scrubber::on_findings(const Findings& findings) {
  checking_ = false;
  from_ = findings.done ? 0 : findings.next;
  if (findings.done) targets_.pop_back();
  pause_ = Duration(findings.bytes_checked * Duration::period::den / bytes_per_second_);
  pass_time_ += pause_;
  if (targets_.empty()) pause_ += std::max(kScrubRestMin, 3 * std::exchange(pass_time_, {}));
}

/// The small files come first, since their damage would cost the most.
void Scrubber::plan_pass(const Checkpoint& checkpoint) {
  for (const auto& [first, file] : bodies_.files()) {
    if (first > log_.synced() && !in_scratch(first)) continue;
    // By its segment, as it may have been packed by then.
    targets_.emplace_back([this, first, started = std::weak_ptr(file)]() mutable {
      const auto current = bodies_.share(first);
      if (!current || current->first() != first) return std::optional<FileCheck>();
      if (std::exchange(started, current).lock() != current) from_ = 0;
      return std::optional(check_of(current, log_.end().log_id, log_.synced()));
    });
  }
  std::ranges::reverse(targets_);

  std::set<std::uint64_t> planned;
  for (const RunList* runs : {&std::as_const(state_.index.runs), &std::as_const(state_.keys.runs()),
                              &checkpoint.list_runs, &checkpoint.key_runs}) {
    for (const auto& run : *runs) {
      if (!planned.insert(run->number()).second) continue;
      targets_.emplace_back([weak = std::weak_ptr(run)] {
        const auto held = weak.lock();
        return held ? std::optional(check_of(held)) : std::nullopt;
      });
    }
  }
  for (const std::size_t age : {1, 0}) {
    targets_.emplace_back([this, age] { return std::optional(check_by_age(disk_, age)); });
  }
}

}  // namespace waybill::store
