#include "store/check_ahead.h"

#include <algorithm>

namespace waybill::store {

void CheckAhead::start(FileCheck check, std::uint64_t from) {
  step_ = std::make_shared<Step>(Step{std::move(check), from});
  submit();
}

void CheckAhead::submit() {
  step_->findings.reset();
  mender_.check(JobKind::read, step_->check, step_->from,
                [step = step_](const Findings& findings) { step->findings = findings; });
}

std::optional<Findings> CheckAhead::take_result() {
  if (!step_ || !step_->findings) return std::nullopt;
  const std::vector<Stretch>& damaged = step_->findings->damaged;
  if (damaged.empty() || step_->is_second) return std::exchange(step_, nullptr)->findings;
  if (!mender_.awaits_any(damaged.front().offset, damaged.back().end())) {
    step_->is_second = true;
    submit();
  }
  return std::nullopt;
}

}  // namespace waybill::store
