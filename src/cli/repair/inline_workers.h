#pragma once

#include <deque>
#include <utility>

#include "store/workers.h"

namespace waybill::repair {

/// Runs each job on the caller's thread, when the caller waits for one. Any failure is thrown.
class InlineWorkers final : public store::Workers {
 public:
  void submit(store::JobKind /*kind*/, Work work, Done done) override {
    jobs_.emplace_back(std::move(work), std::move(done));
  }

  bool finish_one() override {
    if (jobs_.empty()) return false;
    auto [work, done] = std::move(jobs_.front());
    jobs_.pop_front();
    std::exchange(work, nullptr)();
    done(nullptr);
    return true;
  }

 private:
  std::deque<std::pair<Work, Done>> jobs_;
};

}  // namespace waybill::repair
