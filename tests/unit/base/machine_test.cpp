#include "base/machine.h"

#include <gtest/gtest.h>

#include <fstream>

#include "sim/temp_directory.h"

namespace waybill {
namespace {

class ControlGroups : public testing::Test {
 protected:
  void write(const std::string& name, std::string_view text) {
    const std::filesystem::path path = root() + name;
    create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  }

  [[nodiscard]] const std::string& root() const { return directory_.path(); }

 private:
  sim::TempDirectory directory_;
};

TEST_F(ControlGroups, TheLowestMemoryLimitUpTheTreeCounts) {
  const auto unlimited = available_memory(root());
  write("/proc/self/cgroup", "0::/slice/service");
  write("/sys/fs/cgroup/slice/service/memory.max", "max");
  write("/sys/fs/cgroup/slice/service/memory.high", "max");
  write("/sys/fs/cgroup/slice/other/memory.high", "1000");
  EXPECT_EQ(available_memory(root()), unlimited);

  write("/sys/fs/cgroup/slice/service/memory.max", "9000");
  EXPECT_EQ(available_memory(root()), 9000);
  write("/sys/fs/cgroup/slice/memory.high", "8000");
  EXPECT_EQ(available_memory(root()), 8000);
  write("/sys/fs/cgroup/memory.high", "7000");
  EXPECT_EQ(available_memory(root()), 7000);
}

TEST_F(ControlGroups, TheLowestCpuQuotaUpTheTreeCountsRoundedUp) {
  const auto unlimited = available_cores(root());
  write("/proc/self/cgroup", "0::/slice/service");
  write("/sys/fs/cgroup/slice/service/cpu.max", "max 100000");
  EXPECT_EQ(available_cores(root()), unlimited);

  write("/sys/fs/cgroup/slice/service/cpu.max", "30000 20000");
  EXPECT_EQ(available_cores(root()), std::min<std::size_t>(unlimited, 2));
  write("/sys/fs/cgroup/slice/cpu.max", "50000 100000");
  EXPECT_EQ(available_cores(root()), 1);
}

TEST_F(ControlGroups, LimitsOfVersionOneCountToo) {
  write("/proc/self/cgroup", "5:cpuset:/other\n4:memory:/a/b\n3:cpu,cpuacct:/c/d\n0::/");
  write("/sys/fs/cgroup/memory/a/b/memory.limit_in_bytes", "9223372036854771712");
  write("/sys/fs/cgroup/memory/a/memory.limit_in_bytes", "5000");
  write("/sys/fs/cgroup/cpu/c/d/cpu.cfs_quota_us", "-1");
  write("/sys/fs/cgroup/cpu/c/d/cpu.cfs_period_us", "100000");
  write("/sys/fs/cgroup/cpu/c/cpu.cfs_quota_us", "100000");
  write("/sys/fs/cgroup/cpu/c/cpu.cfs_period_us", "100000");
  EXPECT_EQ(available_memory(root()), 5000);
  EXPECT_EQ(available_cores(root()), 1);
}

}  // namespace
}  // namespace waybill
