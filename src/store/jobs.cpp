#include "store/jobs.h"

#include <utility>

#include "base/log.h"

namespace waybill::store {

void Jobs::run(JobKind kind, Workers::Work work, std::function<void()> done, std::string output) {
  submit(std::make_shared<Job>(Job{kind, std::move(work), std::move(done), std::move(output)}));
}

void Jobs::try_once(JobKind kind, Workers::Work work, std::function<void(bool)> done,
                    std::string output) {
  const auto refusal = std::make_shared<std::string>();
  run(
      kind,
      [this, refusal, work = std::move(work), output = std::move(output)] {
        try {
          if (refusal->empty()) work();
        } catch (const DiskRefusal& error) {
          *refusal = error.what();
        }
        if (!refusal->empty() && !output.empty()) disk_.remove(output);
      },
      [refusal, done = std::move(done)] {
        if (!refusal->empty()) log::warn("{}; compaction is put off", *refusal);
        done(refusal->empty());
      });
}

void Jobs::remove(std::string name, std::shared_ptr<File> file) {
  if (file) file->retire();
  run_removal([this, name = std::move(name), file = std::move(file)]() mutable {
    file.reset();
    disk_.remove(name);
  });
}

void Jobs::let_go(std::shared_ptr<File> file) {
  file->retire();
  run_removal([this, file = std::move(file)]() mutable {
    file.reset();
    disk_.remove_orphans();
  });
}

void Jobs::remove_orphans() {
  if (disk_.has_orphans()) run_removal([this] { disk_.remove_orphans(); });
}

void Jobs::run_removal(Workers::Work work) {
  ++removing_;
  run(JobKind::tidy, std::move(work), [this] {
    if (--removing_ == 0) retry_refused();
  });
}

void Jobs::submit(const std::shared_ptr<Job>& job) {
  workers_.submit(
      job->kind,
      [this, &job = *job] {
        try {
          job.work();
        } catch (const DiskRefusal&) {
          if (!job.output.empty()) disk_.remove(job.output);
          throw;
        }
        job.work = nullptr;
      },
      [this, job](const std::exception_ptr& error) { finish(job, error); });
}

void Jobs::finish(const std::shared_ptr<Job>& job, const std::exception_ptr& error) {
  ++ended_;
  try {
    if (error) std::rethrow_exception(error);
  } catch (const DiskRefusal& refusal) {
    if (trouble_.empty()) log::error("{}; publishers are blocked until it works", refusal.what());
    trouble_ = refusal.what();
    if (!std::exchange(job->refused, true)) ++refused_;
    waiting_.push_back(job);
    return;
  }
  if (job->refused && --refused_ == 0) {
    log::info("the disk takes writes again");
    trouble_.clear();
  }
  job->done();
}

void Jobs::retry_refused() {
  for (const auto& job : std::exchange(waiting_, {})) submit(job);
}

}  // namespace waybill::store
