#include "base/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

namespace waybill {
namespace {

/// The directories of the process's groups and of all above them: those of version 2, and those
/// of one controller of version 1.
std::vector<std::filesystem::path> cgroup_directories(const std::string& root,
                                                      const std::string& controller) {
  const std::filesystem::path mount = root + "/sys/fs/cgroup";
  // In a container the mount may be the group itself, under whatever path the group is listed.
  std::vector<std::filesystem::path> directories{mount, mount / controller};
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is "N:CONTROLLERS:PATH". Version 2 has no controllers there.
  for (std::string number, names, path; std::getline(groups, number, ':') &&
                                        std::getline(groups, names, ':') &&
                                        std::getline(groups, path);) {
    if (!names.empty() && ("," + names + ",").find("," + controller + ",") == std::string::npos) {
      continue;
    }
    auto directory = names.empty() ? mount : mount / controller;
    for (const auto& step : std::filesystem::path(path).relative_path()) {
      directories.push_back(directory /= step);
    }
  }
  return directories;
}

/// One of the numbers in a file. Not above 0 for a missing file, and for "max" or -1: no limit.
std::int64_t cgroup_number(const std::filesystem::path& path, int index = 0) {
  std::ifstream file(path);
  std::int64_t number = 0;
  for (; index >= 0; --index) file >> number;
  return file ? number : 0;
}

}  // namespace

std::uint64_t available_memory(const std::string& root) {
  std::int64_t bytes = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  for (const auto& group : cgroup_directories(root, "memory")) {
    for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      if (const auto limit = cgroup_number(group / file); limit > 0) bytes = std::min(bytes, limit);
    }
  }
  return static_cast<std::uint64_t>(bytes);
}

std::size_t available_cores(const std::string& root) {
  cpu_set_t usable{};
  ::sched_getaffinity(0, sizeof usable, &usable);
  std::int64_t cores = std::max(CPU_COUNT(&usable), 1);
  const auto lower_to = [&cores](std::int64_t quota, std::int64_t period) {
    if (quota > 0 && period > 0) cores = std::min(cores, (quota + period - 1) / period);
  };
  for (const auto& group : cgroup_directories(root, "cpu")) {
    lower_to(cgroup_number(group / "cpu.max"), cgroup_number(group / "cpu.max", 1));
    lower_to(cgroup_number(group / "cpu.cfs_quota_us"), cgroup_number(group / "cpu.cfs_period_us"));
  }
  return static_cast<std::size_t>(cores);
}

}  // namespace waybill
