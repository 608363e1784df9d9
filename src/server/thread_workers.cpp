#include "server/thread_workers.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace waybill::server {
namespace {

struct KindTraits {
  const char* name;
  int niceness;  ///< Where cores are few, clients come before housekeeping.
};

constexpr std::array<KindTraits, store::kJobKinds> kKindTraits = {{
    {"wb-log", 0},
    {"wb-prepare", 0},
    {"wb-read", 0},
    {"wb-flush", 5},
    {"wb-tidy", 10},
    {"wb-merge", 12},
    {"wb-password", 0},
}};

/// While batches follow each other this closely, the log's worker polls for the next. Waking it
/// would be a tenth of the round of a publisher that awaits each confirm.
std::chrono::nanoseconds log_polling(std::chrono::nanoseconds sync_time) {
  return std::clamp<std::chrono::nanoseconds>(sync_time / 6, std::chrono::microseconds(150),
                                              std::chrono::microseconds(400));
}

}  // namespace

ThreadWorkers::ThreadWorkers(std::function<void()> wake) : wake_(std::move(wake)) {
  for (std::size_t kind = 0; kind < workers_.size(); ++kind) {
    workers_[kind].thread = std::thread([this, kind] { run(static_cast<store::JobKind>(kind)); });
  }
}

void ThreadWorkers::submit(store::JobKind kind, Work work, Done done) {
  Worker& worker = workers_[static_cast<std::size_t>(kind)];
  ++unfinished_;
  {
    const std::lock_guard lock(mutex_);
    worker.jobs.push_back({std::move(work), std::move(done), nullptr});
  }
  worker.wanted.notify_one();
}

void ThreadWorkers::run(store::JobKind kind) {
  const KindTraits& traits = kKindTraits[static_cast<std::size_t>(kind)];
  ::pthread_setname_np(::pthread_self(), traits.name);
  // On Linux this is the thread's own.
  const auto thread = static_cast<id_t>(::gettid());
  ::setpriority(PRIO_PROCESS, thread, ::getpriority(PRIO_PROCESS, thread) + traits.niceness);

  Worker& worker = workers_[static_cast<std::size_t>(kind)];
  std::chrono::steady_clock::time_point ended;
  for (bool in_quick_succession = false;;) {
    std::unique_lock lock(mutex_);
    while (in_quick_succession && worker.jobs.empty() &&
           std::chrono::steady_clock::now() < ended + log_polling(sync_time())) {
      lock.unlock();
      std::this_thread::yield();
      lock.lock();
    }
    worker.wanted.wait(lock, [&] { return stopping_ || !worker.jobs.empty(); });
    if (stopping_) return;
    Job job = std::move(worker.jobs.front());
    worker.jobs.pop_front();
    lock.unlock();
    const auto start = std::chrono::steady_clock::now();
    try {
      std::exchange(job.work, nullptr)();
    } catch (...) {
      job.error = std::current_exception();
    }
    if (kind == store::JobKind::log) {
      in_quick_succession = start - ended < log_polling(sync_time());
      ended = std::chrono::steady_clock::now();
      last_sync_time_ = ended - start;
      const auto usual = sync_time();
      const auto took = std::min(ended - start, 2 * usual);
      sync_time_ = usual + ((took - usual) / 8);
    }
    lock.lock();
    ended_.push_back(std::move(job));
    lock.unlock();
    has_ended_.notify_one();
    wake_();
  }
}

bool ThreadWorkers::finish_next(bool wait) {
  if (unfinished_ == 0) return false;
  std::unique_lock lock(mutex_);
  if (wait) has_ended_.wait(lock, [this] { return !ended_.empty(); });
  if (ended_.empty()) return false;
  const Job job = std::move(ended_.front());
  ended_.pop_front();
  lock.unlock();
  --unfinished_;
  job.done(job.error);
  return true;
}

bool ThreadWorkers::finish_one() { return finish_next(true); }

void ThreadWorkers::finish_ended() {
  while (finish_next(false)) {
  }
}

void ThreadWorkers::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  for (Worker& worker : workers_) {
    worker.wanted.notify_one();
    if (worker.thread.joinable()) worker.thread.join();
    worker.jobs.clear();
  }
  ended_.clear();
  unfinished_ = 0;
}

}  // namespace waybill::server
