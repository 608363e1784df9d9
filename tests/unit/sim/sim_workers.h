#pragma once

#include <array>
#include <deque>
#include <utility>

#include "sim/random.h"
#include "store/workers.h"

namespace waybill::sim {

/// Workers without threads. A job runs, and later its `done`, only when the test says so, and a
/// seed chooses which worker goes next.
class SimWorkers final : public store::Workers {
 public:
  explicit SimWorkers(std::uint64_t seed) : random_(seed) {}

  void submit(store::JobKind kind, Work work, Done done) override {
    lanes_[static_cast<std::size_t>(kind)].push_back({std::move(work), std::move(done), nullptr});
  }

  /// Runs held workers too, since the caller would wait for them.
  bool finish_one() override {
    while (ended_.empty() || random_.percent(30)) {
      if (!work_one(false)) break;
    }
    return finish_ended();
  }

  /// What the store is told. It is for the test to hold the log's worker that long.
  std::chrono::nanoseconds sync_time{};
  [[nodiscard]] std::chrono::nanoseconds last_sync_time() const override { return sync_time; }
  [[nodiscard]] bool has_job(store::JobKind kind) const {
    return !lanes_[static_cast<std::size_t>(kind)].empty();
  }

  /// Runs either one job or one `done`. False if there was neither. Call it between turns.
  bool step() {
    return (random_.percent(50) && finish_ended()) || work_one(true) || finish_ended();
  }

  /// `step` starts no job of a worker while it is held.
  void hold(store::JobKind kind, bool held) { held_[static_cast<std::size_t>(kind)] = held; }

  /// Drops every job, as the end of the process does. Call it before the store is destroyed.
  void stop() {
    for (auto& kind : lanes_) kind.clear();
    ended_.clear();
  }

 private:
  struct Job {
    Work work;
    Done done;
    std::exception_ptr error;
  };

  bool work_one(bool skip_scheduled) {
    const auto first = random_.below(lanes_.size());
    for (std::size_t tried = 0; tried < lanes_.size(); ++tried) {
      const auto kind = (first + tried) % lanes_.size();
      if (lanes_[kind].empty() || (skip_scheduled && held_[kind])) continue;
      Job job = take(lanes_[kind]);
      try {
        std::exchange(job.work, nullptr)();
      } catch (...) {
        job.error = std::current_exception();
      }
      ended_.push_back(std::move(job));
      return true;
    }
    return false;
  }

  bool finish_ended() {
    if (ended_.empty()) return false;
    const Job job = take(ended_);
    job.done(job.error);
    return true;
  }

  static Job take(std::deque<Job>& jobs) {
    Job job = std::move(jobs.front());
    jobs.pop_front();
    return job;
  }

  Random random_;
  std::array<std::deque<Job>, store::kJobKinds> lanes_;
  std::array<bool, store::kJobKinds> held_{};
  std::deque<Job> ended_;
};

}  // namespace waybill::sim
