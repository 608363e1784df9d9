#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <variant>

#include "sim/temp_directory.h"
#include "store/checkpoint.h"
#include "store/log_reader.h"
#include "workload.h"

namespace waybill::store {
namespace {

using Contents = sim::SimDisk::Contents;
using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;

constexpr std::array kDurableKinds{FileKind::checkpoint, FileKind::log, FileKind::pack,
                                   FileKind::run};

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

  /// The file and the position of a random byte.
  std::pair<std::string, std::size_t> pick_byte(sim::Random& random, FileKind kind) const {
    auto names = names_of(kind);
    std::erase_if(names, [this](const auto& name) { return files_.at(name).empty(); });
    const std::string& name = random.pick(names);
    return {name, random.below(files_.at(name).size())};
  }

  /// Calls `test` with one random byte changed, many times for each kind of file.
  void for_many_flips(std::uint64_t count, const std::function<void(FileKind, Contents)>& test) {
    sim::Random random(sim::seeds(1).first);
    for (const FileKind kind : kDurableKinds) {
      for (auto left = count * (sim::seeds(1).end - sim::seeds(1).first); left > 0; --left) {
        const auto [name, at] = pick_byte(random, kind);
        SCOPED_TRACE(name + " at " + std::to_string(at));
        Contents files = files_;
        files[name][at] ^= static_cast<char>(random.between(1, 255));
        ASSERT_NO_THROW(test(kind, std::move(files)));
        if (HasFailure()) return;
      }
    }
  }

  /// Every message's content. For one that is damaged, the record that it is damaged in.
  using Held = std::map<MessageId, std::variant<std::string, Offset>>;
  [[nodiscard]] Held held_by(Store& store) const {
    Held held;
    for (const ListId id : model_.ids) {
      for (const Row& row : store.list(id).browse({}, 100'000, IfCold::wait).rows) {
        const Content content = store.contents().read(row, IfCold::wait);
        if (content.state == Content::State::sound) {
          held[row.id] = std::string(content.head).append(content.body);
        } else {
          const auto head = store.contents().read_head(row, IfCold::wait);
          held[row.id] = head.state == Content::State::sound ? row.body : row.offset;
        }
      }
    }
    return held;
  }

  [[nodiscard]] Held held_in(const Contents& files) const {
    sim::SimDisk disk(0, files);
    sim::SimStore opened(disk);
    return held_by(opened.store);
  }

  /// Requires that `held` differs from `whole` only in being damaged, and counts the records that
  /// are.
  static std::size_t damaged_records(const Held& held, const Held& whole) {
    std::set<Offset> records;
    EXPECT_EQ(held.size(), whole.size());
    for (const auto& [id, content] : held) {
      if (const Offset* record = std::get_if<Offset>(&content)) {
        records.insert(*record);
      } else {
        EXPECT_TRUE(content == whole.at(id));
      }
    }
    return records.size();
  }

  void pass_time(sim::SimStore& opened, int seconds) {
    for (int ticks = 0; ticks < seconds * 50; ++ticks) opened.settle(now_ += 20ms);
  }

  Contents files_;
  Model model_;
  WallTime now_;
  Offset last_batch_{};
};

TEST(Correction, FindsEveryWrongByteOfAShortSpan) {
  std::string bytes(16U << 10U, 'x');
  const std::uint32_t stored = checksum(bytes);
  for (const std::uint64_t at : {std::size_t{0}, bytes.size() - 1}) {
    for (unsigned bits = 1; bits < 256; ++bits) {
      Flip{at, static_cast<std::uint8_t>(bits)}.toggle(bytes);
      ASSERT_EQ(correct(bytes, stored).value().at, at);
      ASSERT_EQ(checksum(bytes), stored);
    }
  }
}

TEST(Correction, NeverGuessesInALongSpan) {
  // So long that some byte explains nearly any difference in its CRC-32C.
  std::string bytes(40U << 20U, 'x');
  const std::uint32_t stored = checksum(bytes);
  const std::uint32_t second = second_checksum(bytes);
  bytes[5] = 'y';
  EXPECT_EQ(correct(bytes, stored, second).value().at, 5);
  bytes[5] = bytes[6] = 'y';
  EXPECT_FALSE(correct(bytes, stored, second));
  EXPECT_EQ(second_checksum(bytes.replace(5, 2, "xx")), second);
}

TEST(Correction, ARunOutlastsAFlipInItsMappedFences) {
  const sim::TempDirectory directory;
  const auto disk = open_directory(directory.path());
  constexpr std::uint64_t kRows = 1'000'000;
  RunWriter out(*disk, IndexKind::lists, 1, {kRows});
  for (MessageId id = kFirstId; raw(id) <= kRows; ++id) out.add({.id = id});
  const auto run = out.finish();
  run->file()->write(offsetof(store::Run::Fence, position) + 3, "x");

  sim::SimWorkers workers(0);
  Reader reader(workers);
  std::vector<Row> rows;
  for (const auto& opened : {run, std::make_shared<const store::Run>(*disk, 1)}) {
    ASSERT_TRUE(opened->read(0, 1, rows, reader, IfCold::wait));
    EXPECT_EQ(rows.front().id, kFirstId);
  }
  Findings findings = run->check(0);
  EXPECT_EQ(findings.corrections.size(), 1);
  findings.correct_file();
  EXPECT_TRUE(run->check(0).corrections.empty());
}

TEST_F(Damaged, AFlippedByteCostsOneMessageAtMostAndOutsideOneNothing) {
  const Held whole = held_in(files_);
  std::size_t costs = 0;
  for_many_flips(100, [&](FileKind kind, const Contents& files) {
    const auto damaged = damaged_records(held_in(files), whole);
    EXPECT_LE(damaged, kind == FileKind::log || kind == FileKind::pack ? 1 : 0);
    EXPECT_EQ(complaint(files).empty(), damaged == 0);
    costs += damaged;
  });
  EXPECT_GT(costs, 0);
}

TEST_F(Damaged, NoByteOfTheTailStopsAStart) {
  const Held whole = held_in(files_);
  const auto name = segment_name(last_batch_);
  for (std::size_t at = 0; at < position_of(last_batch_) + 150; at += 3) {
    Contents files = files_;
    files[name][at] ^= 0x10;
    ASSERT_LE(damaged_records(held_in(files), whole), 1) << at;
  }
}

TEST_F(Damaged, TheBackgroundCheckFindsAFlipAndCorrectsAllButAMessage) {
  std::uint64_t mended = 0;
  std::uint64_t left = 0;
  for_many_flips(12, [&](FileKind kind, const Contents& files) {
    sim::SimDisk disk(0, files);
    sim::SimStore opened(disk);
    pass_time(opened, 10);
    const DamageFigures figures = opened.store.mender().figures();
    EXPECT_LE(figures.found, 1) << "a second pass has found it again";
    if (kind == FileKind::run || kind == FileKind::checkpoint) {
      EXPECT_EQ(figures.mended, figures.found);
    }
    (void)held_by(opened.store);
    EXPECT_EQ(opened.store.mender().figures().found, figures.found) << "only a read has found it";
    mended += figures.mended;
    left += figures.found - figures.mended;
  });
  EXPECT_GT(mended, 0);
  EXPECT_GT(left, 0);
}

TEST_F(Damaged, TheBackgroundCheckKeepsToItsRateAndComesRoundAgain) {
  Options options = sim::kTinyOptions;
  options.scrub_bytes_per_second = 4096;
  sim::SimDisk disk(0, files_);
  sim::SimStore opened(disk, 0, options);
  pass_time(opened, 4);
  const DamageFigures& figures = opened.store.mender().figures();
  EXPECT_THAT(figures.bytes_checked, AllOf(testing::Gt(4096), testing::Lt(8 * 4096)));
  // It rests three times as long as a pass takes, so this is the time for two and a half.
  pass_time(opened, static_cast<int>(10 * disk.used_bytes() / options.scrub_bytes_per_second));
  EXPECT_GT(figures.bytes_checked, 2 * disk.used_bytes());
  EXPECT_EQ(figures.found, 0);
}

TEST_F(Damaged, CompactionKeepsADamagedMessageAsItIsAndLosesNoOther) {
  const Held all = held_in(files_);
  const auto compact = [&](const Contents& files) {
    sim::SimDisk disk(0, files);
    {
      Options unchecked = sim::kTinyOptions;
      unchecked.scrub_bytes_per_second = 0;
      sim::SimStore opened(disk, 0, unchecked);
      for (const ListId id : model_.ids) {
        List& list = opened.store.list(id);
        for (const Row& row : list.browse({}, 100'000, IfCold::wait).rows) {
          if (raw(row.id) % 5 != 0) opened.store.remove(list, row, Standing::waiting);
        }
      }
      // Runs are merged first, a few seconds apart.
      for (int ticks = 0; ticks < 24; ++ticks) opened.settle(now_ += 1s);
      const auto steps = disk.steps();
      for (int ticks = 0; ticks < 8; ++ticks) opened.settle(now_ += 1s);
      EXPECT_EQ(disk.steps(), steps) << "it keeps packing";
    }
    return disk.contents();
  };
  const Held kept = held_in(compact(files_));
  ASSERT_LT(kept.size(), all.size());
  for_many_flips(25, [&](FileKind, const Contents& files) {
    EXPECT_LE(damaged_records(held_in(compact(files)), kept), 1);
  });

  Contents blanked = files_;
  blanked[names_of(FileKind::log).front()].replace(0, 1000, 1000, '\0');
  blanked[names_of(FileKind::pack).front()].replace(0, 200, 200, '\0');
  EXPECT_LE(damaged_records(held_in(compact(blanked)), kept),
            damaged_records(held_in(blanked), all));
}

TEST_F(Damaged, ABackupWithAFlipInItsLastBatchKeepsThatBatch) {
  sim::SimDisk disk(0, files_);
  sim::SimStore opened(disk);
  opened.store.define("last", "in the backup");
  opened.settle(now_);
  Contents backup;
  for (const PinnedFile& file : opened.store.pin_files()) {
    std::string& bytes = backup[file.name] = std::string(file.bytes, '\0');
    ASSERT_EQ(file.read(0, bytes), file.bytes);
    if (const auto at = bytes.find("in the backup"); at != std::string::npos) bytes[at] ^= 1;
  }
  sim::SimDisk restored(0, backup);
  EXPECT_EQ(sim::SimStore(restored).store.catalog().at("last"), "in the backup");
}

TEST(Streaming, ADamagedBodyIsRefusedBeforeItsFirstPieceOrDeniedItsLast) {
  sim::SimDisk disk(0);
  sim::SimStore opened(disk);
  const std::string body(3000, 'b');
  const Copy copy{&opened.store.list(ListId{1})};
  const Row row = opened.store.add({&copy, 1}, true, 0, {3000, body}).first;
  const auto open = [&] {
    while (true) {
      opened.settle({});
      auto stream = opened.store.contents().stream(row);
      if (stream.state != Content::State::deferred) return stream;
    }
  };
  const auto stream = open().body;
  std::string piece(1500, '\0');
  ASSERT_TRUE(stream->read(piece));
  disk.flip_bit(segment_name(row.body), 8 * (position_of(row.body) + 2900));
  EXPECT_FALSE(stream->read(piece));
  EXPECT_TRUE(stream->failed());
  EXPECT_EQ(open().state, Content::State::damaged);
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
  files_[name].replace(position_of(last_batch_) + sizeof(BatchHeader), 4, "over");
  EXPECT_THAT(complaint(files_), AllOf(HasSubstr(name), HasSubstr("waybill repair")));
}

TEST_F(Damaged, EitherCheckpointIsEnough) {
  for (const auto& name : names_of(FileKind::checkpoint)) {
    Contents files = files_;
    files[name].replace(60, 4, "over");
    EXPECT_EQ(complaint(files), "");
  }
  for (const auto& name : names_of(FileKind::checkpoint)) files_[name].replace(60, 4, "over");
  EXPECT_THAT(complaint(files_), HasSubstr("checkpoint has a bad checksum"));
}

TEST_F(Damaged, ALogWithoutCheckpointsIsNotTakenForANewStore) {
  for (const auto& name : names_of(FileKind::checkpoint)) files_.erase(name);
  EXPECT_THAT(complaint(files_), HasSubstr("every checkpoint is missing"));
}

TEST_F(Damaged, ACheckpointOfANewerFormatIsRefused) {
  std::string& bytes = files_[names_of(FileKind::checkpoint).back()];
  ++bytes[offsetof(Checkpoint::Header, version)];
  bytes.resize(bytes.size() - sizeof(std::uint32_t));
  bytes += bytes_of(checksum(bytes));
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
