#include "server/resources.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <utility>

#include "base/log.h"
#include "base/units.h"

namespace waybill::server {
namespace {

constexpr auto kMeasureEvery = std::chrono::milliseconds(50);

/// For the small files of /proc and /sys. Empty if it cannot be read.
std::string text_of(int fd) {
  std::array<char, 4096> bytes{};
  const auto size = ::pread(fd, bytes.data(), bytes.size(), 0);
  return {bytes.data(), static_cast<std::size_t>(std::max(size, 0L))};
}

std::string text_of(const std::string& path) {
  return text_of(Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC)).get());
}

std::uint64_t page_bytes() { return static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE)); }

}  // namespace

Resources::Resources(const Limits& limits)
    : limits_(limits),
      statm_(::open("/proc/self/statm", O_RDONLY | O_CLOEXEC), "cannot open /proc/self/statm") {}

std::uint64_t Resources::memory_in_use() const {
  std::uint64_t resident = 0;
  std::uint64_t of_files = 0;
  std::sscanf(text_of(statm_.get()).c_str(), "%*u %" SCNu64 " %" SCNu64, &resident, &of_files);
  return (resident - of_files) * page_bytes();
}

void Resources::measure(store::Store& store) {
  if (figures_.memory_alarm) ::malloc_trim(0);
  figures_.memory_bytes = memory_in_use();
  figures_.disk_free_bytes = store.disk().free_bytes();
  const bool memory = figures_.memory_bytes > limits_.memory_bytes_max;
  const bool disk = figures_.disk_free_bytes < limits_.disk_free_bytes_min;
  if (memory && !figures_.memory_alarm) {
    log::warn("publishers are blocked: {} of memory is in use, and memory-max is {}",
              format_bytes(figures_.memory_bytes), format_bytes(limits_.memory_bytes_max));
  }
  if (disk && !figures_.disk_alarm) {
    log::warn("publishers are blocked: {} of disk is free, and disk-free-min is {}",
              format_bytes(figures_.disk_free_bytes), format_bytes(limits_.disk_free_bytes_min));
  }
  if ((figures_.memory_alarm || figures_.disk_alarm) && !memory && !disk) {
    log::info("publishers are no longer blocked");
  }
  figures_.memory_alarm = memory;
  figures_.disk_alarm = disk;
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

std::uint64_t available_memory() {
  auto bytes = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) * page_bytes();
  const auto lower_to = [&bytes](const std::string& path) {
    const auto limit = std::strtoull(text_of(path).c_str(), nullptr, 10);
    if (limit > 0) bytes = std::min<std::uint64_t>(bytes, limit);
  };
  // Each line is "N:CONTROLLERS:PATH", and any group above that path may have the limit.
  const std::string groups = "\n" + text_of("/proc/self/cgroup");
  const auto walk_up = [&](std::string_view mark, const std::string& root, const char* file) {
    lower_to(root + file);
    const auto found = groups.find(mark);
    if (found == std::string::npos) return;
    const auto start = found + mark.size();
    std::string path = groups.substr(start, groups.find('\n', start) - start);
    for (; path.starts_with('/'); path.resize(path.rfind('/'))) {
      lower_to(fmt::format("{}{}{}", root, path, file));
    }
  };
  walk_up("\n0::", "/sys/fs/cgroup", "/memory.max");
  walk_up(":memory:", "/sys/fs/cgroup/memory", "/memory.limit_in_bytes");
  return bytes;
}

void keep_freed_memory() {
  ::mallopt(M_MMAP_THRESHOLD, 16 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 32 << 20);
}

std::uint64_t raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

}  // namespace waybill::server
