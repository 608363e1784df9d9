#include "server/resources.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <tuple>
#include <utility>

#include "base/log.h"
#include "base/units.h"

namespace waybill::server {
namespace {

/// Clients can take a few megabytes in this time.
constexpr auto kMeasureMemoryEvery = std::chrono::milliseconds(4);
constexpr auto kMeasureDiskEvery = std::chrono::milliseconds(50);

}  // namespace

Resources::Resources(const session::Limits& limits)
    : limits_(limits),
      statm_(::open("/proc/self/statm", O_RDONLY | O_CLOEXEC), "cannot open /proc/self/statm") {}

std::uint64_t Resources::memory_in_use() const {
  std::array<char, 256> text{};
  std::ignore = ::pread(statm_.get(), text.data(), text.size() - 1, 0);
  std::uint64_t resident = 0;
  std::uint64_t of_files = 0;
  std::sscanf(text.data(), "%*u %" SCNu64 " %" SCNu64, &resident, &of_files);
  return (resident - of_files) * static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
}

Resources::Figures Resources::sample(store::Disk& disk) const {
  Figures figures{memory_in_use(), disk.free_bytes()};
  figures.memory_alarm = figures.memory_bytes > limits_.memory_bytes_max;
  figures.disk_alarm = figures.disk_free_bytes < limits_.disk_free_bytes_min;
  return figures;
}

void Resources::log_alarms(const Figures& before) const {
  if (figures_.memory_alarm && !before.memory_alarm) {
    log::warn("publishers are blocked: {} of memory is in use, and memory-max is {}",
              format_bytes(figures_.memory_bytes), format_bytes(limits_.memory_bytes_max));
  }
  if (figures_.disk_alarm && !before.disk_alarm) {
    log::warn("publishers are blocked: {} of disk is free, and disk-free-min is {}",
              format_bytes(figures_.disk_free_bytes), format_bytes(limits_.disk_free_bytes_min));
  }
  if ((before.memory_alarm || before.disk_alarm) && !figures_.memory_alarm &&
      !figures_.disk_alarm) {
    log::info("publishers are no longer blocked");
  }
}

void Resources::update(store::Store& store, session::SteadyTime now) {
  if (now < memory_due_at_) return;
  memory_due_at_ = now + kMeasureMemoryEvery;
  const Figures before = figures_;
  if (now >= disk_due_at_) {
    disk_due_at_ = now + kMeasureDiskEvery;
    if (figures_.memory_alarm) ::malloc_trim(0);
    figures_ = sample(store.disk());
  } else {
    figures_.memory_bytes = memory_in_use();
    figures_.memory_alarm = figures_.memory_bytes > limits_.memory_bytes_max;
  }
  store.meter().add(2 * cost::kSystemCall);
  log_alarms(before);
}

void keep_freed_memory(std::uint64_t memory_bytes_max) {
  // Each thread's heap may keep that much.
  const auto kept = static_cast<int>(std::min<std::uint64_t>(memory_bytes_max / 64, 32U << 20U));
  ::mallopt(M_MMAP_THRESHOLD, kept / 2);
  ::mallopt(M_TRIM_THRESHOLD, kept);
  // Fast bins are merged all at once, which after a mass deletion would make one turn long.
  ::mallopt(M_MXFAST, 0);
}

std::uint64_t raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

}  // namespace waybill::server
