#include "base/time_slice.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace waybill {
namespace {

/// The kernel's `sched_attr`, whose header clashes with glibc's.
struct SchedulingAttributes {
  std::uint32_t size = 0;
  std::uint32_t policy = 0;
  std::uint64_t flags = 0;
  std::int32_t niceness = 0;
  std::uint32_t priority = 0;
  std::uint64_t runtime_ns = 0;
  std::uint64_t deadline_ns = 0;
  std::uint64_t period_ns = 0;
};

}  // namespace

void set_time_slice(TimeSlice slice) {
  constexpr std::uint64_t kBriefNanoseconds = 200'000;
  SchedulingAttributes attributes;
  if (::syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  if (attributes.policy != SCHED_OTHER) return;  // The operator has chosen otherwise.
  attributes.runtime_ns = slice == TimeSlice::brief ? kBriefNanoseconds : 0;
  ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace waybill
