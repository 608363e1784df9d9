#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "store/workers.h"

namespace waybill::server {

/// One thread for each worker.
class ThreadWorkers final : public store::Workers {
 public:
  /// `wake` is called from a worker when a job has ended.
  explicit ThreadWorkers(std::function<void()> wake);
  ~ThreadWorkers() override { stop(); }

  void submit(store::JobKind kind, Work work, Done done) override;
  bool finish_one() override;
  [[nodiscard]] std::chrono::nanoseconds last_sync_time() const override { return last_sync_time_; }

  /// Runs the `done` of every job that has ended.
  void finish_ended();

  /// How long the log's worker has lately taken to write and sync a batch.
  [[nodiscard]] std::chrono::nanoseconds sync_time() const { return sync_time_; }

  /// Waits for the jobs that are running, and drops all others. No `done` runs after this.
  void stop();

 private:
  struct Job {
    Work work;
    Done done;
    std::exception_ptr error;
  };

  struct Worker {
    std::condition_variable wanted;
    std::deque<Job> jobs;
    std::thread thread;
  };

  void run(store::JobKind kind);
  bool finish_next(bool wait);

  std::function<void()> wake_;
  std::mutex mutex_;
  std::array<Worker, store::kJobKinds> workers_;
  std::condition_variable has_ended_;
  std::deque<Job> ended_;
  std::size_t unfinished_ = 0;  ///< Only the owning thread uses it.
  bool stopping_ = false;
  std::atomic<std::chrono::nanoseconds> sync_time_{std::chrono::milliseconds(1)};
  std::atomic<std::chrono::nanoseconds> last_sync_time_{};
};

}  // namespace waybill::server
