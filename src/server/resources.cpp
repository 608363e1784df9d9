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

constexpr auto kMeasureEvery = std::chrono::milliseconds(50);

/// Clients may not use up the descriptors that the store and the HTTP API will need.
constexpr std::uint64_t kSpareDescriptors = 128;

}  // namespace

Resources::Resources(const Limits& limits)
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

void Resources::measure(store::Store& store) {
  if (figures_.memory_alarm) ::malloc_trim(0);
  const Figures before = std::exchange(figures_, sample(store.disk()));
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

std::string_view Resources::check(store::Store& store, SteadyTime now) {
  if (now >= next_at_) {
    next_at_ = now + kMeasureEvery;
    measure(store);
  }
  if (!store.trouble().empty()) return "the disk refuses writes";
  if (figures_.disk_alarm) return "low on disk";
  return figures_.memory_alarm ? kMemoryAlarm : "";
}

void keep_freed_memory(std::uint64_t memory_bytes_max) {
  // Each thread's heap may keep that much.
  const auto kept = static_cast<int>(std::min<std::uint64_t>(memory_bytes_max / 64, 32U << 20U));
  ::mallopt(M_MMAP_THRESHOLD, kept / 2);
  ::mallopt(M_TRIM_THRESHOLD, kept);
}

std::uint64_t raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

std::uint64_t client_descriptor_limit(std::uint64_t descriptors_max) {
  return descriptors_max - std::min(kSpareDescriptors, descriptors_max / 2);
}

}  // namespace waybill::server
