#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "store/checkpoint.h"
#include "store/log_reader.h"
#include "workload.h"

namespace waybill::store {
namespace {

using Contents = sim::SimDisk::Contents;
using testing::AllOf;
using testing::HasSubstr;

/// A directory with every kind of durable file, left by a kill when all was safe.
class Damaged : public testing::Test {
 protected:
  Damaged() {
    sim::SimDisk disk(1);
    Workload workload(disk, 1);
    workload.open();
    workload.run(150);
    workload.rest();
    for (int turn = 0; turn < 2; ++turn) {
      last_batch_ = workload.store().end();
      workload.store().define("last", std::to_string(turn));
      workload.rest();
    }
    files_ = disk.contents();
    model_ = workload.model();
    model_.catalog["last"] = "1";
    model_.restart();
    now_ = workload.now();
  }

  [[nodiscard]] std::vector<std::string> names_of(FileKind kind) const {
    std::vector<std::string> names;
    for (const auto& [name, bytes] : files_) {
      if (FileName::parse(name)->kind == kind) names.push_back(name);
    }
    return names;
  }

  /// What the store says, at the start or on reading everything. Empty if it found all whole.
  [[nodiscard]] std::string complaint(const Contents& files) const {
    sim::SimDisk disk(0, files);
    std::optional<sim::SimStore> opened;
    try {
      model_.compare(opened.emplace(disk).store, now_);
      return {};
    } catch (const StoreError& error) {
      EXPECT_TRUE(opened || disk.steps() == 0) << "a refused start changed the disk";
      return error.what();
    }
  }

  Contents files_;
  Model model_;
  WallTime now_;
  Offset last_batch_{};
};

TEST_F(Damaged, AFlippedBitDoesNoHarmOrIsReportedWithItsFile) {
  sim::Random random(1);
  for (const FileKind kind : {FileKind::checkpoint, FileKind::log, FileKind::pack, FileKind::run}) {
    const auto names = names_of(kind);
    ASSERT_FALSE(names.empty());
    for (std::uint64_t left = 60 * (sim::seeds(1).end - sim::seeds(1).first); left > 0; --left) {
      Contents files = files_;
      const std::string& name = random.pick(names);
      if (files[name].empty()) continue;
      const auto at = random.below(files[name].size());
      SCOPED_TRACE(name + " at " + std::to_string(at));
      files[name][at] ^= static_cast<char>(1U << random.below(8));
      EXPECT_THAT(complaint(files),
                  testing::AnyOf("", HasSubstr(name), HasSubstr("a message is flagged")));
    }
  }
}

TEST_F(Damaged, AMissingOrShortFileDoesNoHarmOrIsReported) {
  for (const auto& [name, bytes] : files_) {
    SCOPED_TRACE(name);
    Contents files = files_;
    // The end of the log is the one thing that no other file vouches for.
    files[name].resize(name == segment_name(last_batch_) ? bytes.size() : bytes.size() / 2);
    EXPECT_THAT(complaint(files), testing::AnyOf("", HasSubstr("damaged")));
    files.erase(name);
    EXPECT_THAT(complaint(files), testing::AnyOf("", HasSubstr("is missing")));
  }
}

TEST_F(Damaged, TheLastBatchIsNotTakenForATornOneIfItWasSynced) {
  const auto name = segment_name(last_batch_);
  files_[name][position_of(last_batch_) + sizeof(BatchHeader)] ^= 1;
  EXPECT_THAT(complaint(files_), AllOf(HasSubstr(name), HasSubstr("waybill repair")));
}

TEST_F(Damaged, EitherCheckpointIsEnough) {
  for (const auto& name : names_of(FileKind::checkpoint)) {
    Contents files = files_;
    files[name].back() ^= 1;
    EXPECT_EQ(complaint(files), "");
  }
  for (const auto& name : names_of(FileKind::checkpoint)) files_[name].back() ^= 1;
  EXPECT_THAT(complaint(files_), HasSubstr("checkpoint has a bad checksum"));
}

TEST_F(Damaged, ALogWithoutCheckpointsIsNotTakenForANewStore) {
  for (const auto& name : names_of(FileKind::checkpoint)) files_.erase(name);
  EXPECT_THAT(complaint(files_), HasSubstr("every checkpoint is missing"));
}

TEST_F(Damaged, ACheckpointOfANewerFormatIsRefused) {
  ++files_[names_of(FileKind::checkpoint).back()][offsetof(Checkpoint::Header, version)];
  EXPECT_THAT(complaint(files_), HasSubstr("newer"));
}

TEST_F(Damaged, ABatchOfANewerFormatIsRefused) {
  char* at = &files_[segment_name(last_batch_)][position_of(last_batch_)];
  auto header = load<BatchHeader>(at);
  ++header.version;
  header.checksum = own_checksum(header);
  put(at, header);
  EXPECT_THAT(complaint(files_), HasSubstr("newer"));
}

TEST_F(Damaged, OtherFilesAreLeftAlone) {
  files_["notes.log"] = "kept";
  sim::SimDisk disk(0, files_);
  sim::SimStore(disk).store.close(now_);
  EXPECT_EQ(disk.contents().at("notes.log"), "kept");
}

}  // namespace
}  // namespace waybill::store
