#include "store/disk.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/uio.h>

#include <cerrno>

#include "sim/temp_directory.h"

/// In this program every file system refuses `RWF_NOWAIT`, as overlayfs does.
extern "C" ssize_t preadv2(int /*fd*/, const iovec* /*parts*/, int /*count*/, off_t /*position*/,
                           int /*flags*/) {
  errno = EOPNOTSUPP;
  return -1;
}

namespace waybill::store {
namespace {

constexpr std::size_t kFarPosition = (1U << 20U) + 100;

TEST(RealDisk, WithoutNowaitOnlyWhatIsCachedIsReadAtOnce) {
  const sim::TempDirectory directory;
  const auto file = open_directory(directory.path())->create("file");
  file->write(0, std::string(kFarPosition, '-') + "the end");
  file->sync();
  const Descriptor same(::open((directory.path() + "/file").c_str(), O_RDONLY), "cannot open");
  ASSERT_EQ(::posix_fadvise(same.get(), 0, 0, POSIX_FADV_DONTNEED), 0);

  std::string out(10'000, '\0');
  EXPECT_EQ(file->read_cached(kFarPosition, out), 0);
  EXPECT_EQ(file->read(kFarPosition, out), 7);
  out.assign(out.size(), '\0');
  out.resize(file->read_cached(kFarPosition, out));
  EXPECT_EQ(out, "the end");
  EXPECT_EQ(file->read_cached(0, out), 0);
}

TEST(RealDisk, WhatAReadDoesNotCacheIsNotDeferredAgain) {
  // tmpfs reads a hole without making a page for it.
  const sim::TempDirectory directory("/dev/shm");
  const auto file = open_directory(directory.path())->create("file");
  file->write(8 * kFarPosition, "the end");

  std::string out(100, 'x');
  (void)file->read_cached(0, out);
  EXPECT_EQ(file->read(0, out), out.size());
  EXPECT_EQ(file->read_cached(0, out), out.size());
}

TEST(RealDisk, TheLockIsNoPartOfTheDataAndReadersShareIt) {
  const sim::TempDirectory directory;
  EXPECT_TRUE(open_directory(directory.path())->list().empty());

  const auto reader = read_directory(directory.path());
  EXPECT_NO_THROW((void)read_directory(directory.path()));
  EXPECT_THROW((void)open_directory(directory.path()), StoreError);
}

}  // namespace
}  // namespace waybill::store
