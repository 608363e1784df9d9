#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <filesystem>
#include <set>

#include "sim/sim_store.h"
#include "sim/temp_directory.h"
#include "store/disk.h"

namespace waybill::store {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ElementsAre;
using testing::Not;

constexpr std::size_t kCachedMax = 4;

class CachedFiles : public testing::Test {
 protected:
  CachedFiles() { ::getrlimit(RLIMIT_NOFILE, &limit_); }
  ~CachedFiles() override { ::setrlimit(RLIMIT_NOFILE, &limit_); }

  /// Leaves the process only a few more descriptors than it has.
  void limit_descriptors() const {
    const auto open = std::distance(fs::directory_iterator("/proc/self/fd"), {});
    const rlimit low{static_cast<rlim_t>(open) + (2 * kCachedMax), limit_.rlim_max};
    ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &low), 0);
  }

  std::shared_ptr<File> make(const std::string& name) {
    auto file = disk_->create(name);
    file->write(0, name);
    file->sync();
    return file;
  }

  void push_out_of_cache() {
    std::vector<std::shared_ptr<File>> others;
    while (others.size() < 2 * kCachedMax) others.push_back(make(std::to_string(others.size())));
    for (; !others.empty(); disk_->remove(std::to_string(others.size()))) others.pop_back();
  }

  static std::string text_of(File& file) {
    std::string text(file.size(), '\0');
    text.resize(file.read(0, text));
    return text;
  }

  [[nodiscard]] std::multiset<std::string> open_files() const {
    std::multiset<std::string> names;
    for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
      std::error_code closed;
      const fs::path file = fs::read_symlink(entry, closed);
      if (file.parent_path() == directory_.path() && file.filename() != "lock") {
        names.insert(file.filename());
      }
    }
    return names;
  }

  [[nodiscard]] std::set<std::string> really_there() const {
    std::set<std::string> names;
    for (const auto& entry : fs::directory_iterator(directory_.path())) {
      names.insert(entry.path().filename());
    }
    return names;
  }

  rlimit limit_{};
  sim::TempDirectory directory_{"/dev/shm"};
  std::unique_ptr<Disk> disk_ = open_directory(directory_.path(), kCachedMax);
};

TEST_F(CachedFiles, StayReadableAfterTheyAreRemovedRenamedOrReplaced) {
  std::vector files{make("removed"), make("renamed"), make("replaced"), make("made again")};
  push_out_of_cache();
  disk_->remove("removed");
  disk_->rename("renamed", "replaced");
  disk_->create("made again")->write(0, "new");
  disk_->remove_orphans();
  push_out_of_cache();

  EXPECT_THAT(open_files(), testing::IsEmpty());
  EXPECT_EQ(text_of(*files[0]), "removed");
  EXPECT_EQ(text_of(*files[1]), "renamed");
  EXPECT_EQ(text_of(*files[2]), "replaced");
  EXPECT_EQ(text_of(*files[3]), "made again");
  EXPECT_THAT(disk_->list(), testing::UnorderedElementsAre("replaced", "made again"));

  files.clear();
  disk_->remove_orphans();
  EXPECT_THAT(really_there(), ElementsAre("lock", "made again", "replaced"));
}

TEST_F(CachedFiles, AStartRemovesTheOrphansOfTheLastProcess) {
  auto file = make("removed");
  disk_->remove("removed");
  disk_.reset();
  file.reset();
  disk_ = open_directory(directory_.path());
  EXPECT_EQ(really_there().size(), 2);
  disk_->remove_orphans();
  EXPECT_THAT(really_there(), ElementsAre("lock"));
}

TEST_F(CachedFiles, OneIsNotClosedBetweenAWriteAndItsSync) {
  const auto file = disk_->create("written");
  file->write(0, "bytes");
  push_out_of_cache();
  EXPECT_THAT(open_files(), Contains("written"));
  file->sync();
  push_out_of_cache();
  EXPECT_THAT(open_files(), Not(Contains("written")));
}

TEST_F(CachedFiles, OneThatSomebodyElseRemovedIsReportedAsMissing) {
  const auto file = make("lost");
  push_out_of_cache();
  fs::remove(directory_.path() + "/lost");
  EXPECT_THROW((void)text_of(*file), Damage);
}

TEST_F(CachedFiles, ABacklogAndItsBackupNeedNoMoreDescriptorsThanAnEmptyStore) {
  constexpr std::uint64_t kMessages = 400;
  const std::string body(sim::kTinyOptions.segment_bytes, 'b');
  const ListId id{1};
  WallTime now = time_of(1'800'000'000'000'000);
  limit_descriptors();
  {
    sim::SimStore first(*disk_);
    for (std::uint64_t added = 0; added < 2 * kMessages; ++added) {
      const Copy copy{&first.store.list(id)};
      (void)first.store.add({&copy, 1}, added % 2 == 0, 0,
                            {static_cast<std::uint32_t>(body.size()), body});
      first.settle(now);
    }
    ASSERT_GT(first.store.figures().files, kMessages / 2);
    EXPECT_LE(open_files().size(), kCachedMax);
  }

  sim::SimStore second(*disk_);
  auto pinned = second.store.pin_files();
  List& list = second.store.list(id);
  ASSERT_EQ(list.waiting().count, kMessages);
  for (; list.waiting().count > 0; second.settle(now += std::chrono::milliseconds(100))) {
    if (list.front() == nullptr) continue;
    const Row row = *list.front();
    ASSERT_EQ(second.store.contents().read(row, IfCold::wait).body, body);
    second.store.remove(list, row, Standing::waiting);
  }
  for (int ticks = 0; ticks < 5; ++ticks) second.settle(now += std::chrono::seconds(1));
  EXPECT_LT(disk_->list().size(), 10);
  for (const PinnedFile& file : pinned) ASSERT_GE(text_of(*file.file).size(), file.bytes);
  EXPECT_LE(open_files().size(), kCachedMax);

  pinned.clear();
  second.settle(now += std::chrono::seconds(1));
  EXPECT_LT(really_there().size(), 12);
}

}  // namespace
}  // namespace waybill::store
