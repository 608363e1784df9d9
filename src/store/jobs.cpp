#include "store/jobs.h"

#include <utility>

#include "base/log.h"

namespace waybill::store {

void Jobs::run(JobKind kind, Workers::Work work, std::function<void()> done, std::string output) {
  submit(std::make_shared<Job>(Job{kind, std::move(work), std::move(done), std::move(output)}));
}

void Jobs::remove(std::string name, std::shared_ptr<File> file) {
  run(
      JobKind::tidy,
      [this, name = std::move(name), file = std::move(file)]() mutable {
        disk_.remove(name);
        file.reset();
      },
      [] {});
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
