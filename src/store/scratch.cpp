#include "store/scratch.h"

#include <utility>
#include <vector>

namespace waybill::store {
namespace {

constexpr std::size_t kSpillBytes = 16U << 20U;

struct Spill {
  std::vector<std::pair<Offset, std::span<char>>> blocks;
  std::optional<Retention> retention;
  FileName name;
  std::shared_ptr<const BodyFile> pack;

  void write(Disk& disk) {
    // The reserve is not for this, which frees nothing.
    std::uint64_t bytes = 0;
    for (const auto& [start, records] : blocks) bytes += records.size();
    if (disk.free_bytes() < bytes) {
      throw DiskFull("cannot write transient messages: No space left on device");
    }
    const auto file = disk.create(name.text());
    PackWriter out(*file, blocks.front().first, blocks.back().first, *retention, newest_format());
    for (const auto& [start, records] : blocks) {
      seal_messages(records);
      for_each_record(
          view_of(records), start, "memory",
          [&](RecordType, Offset offset, std::string_view record) { out.add(offset, record); });
    }
    out.finish();
    file->forgo_sync();
    pack = std::make_shared<const BodyFile>(name, file);
  }
};

}  // namespace

Offset Scratch::start_segment() { return end_ = segment_of(end_ + (kScratchSegmentSpan - 1)); }

void Scratch::step(std::uint64_t budget_bytes) {
  if (std::exchange(freed_seen_, state_.freed_bytes[0]) != state_.freed_bytes[0]) {
    blocks_.drop_if([this](const Blocks::Block& block) {
      return block.start > spilling_through_ && !state_.live_bytes.all().contains(block.start);
    });
  }
  if (spilling_through_ != Offset{} || blocks_.all().empty()) return;
  if (blocks_.memory_bytes() > budget_bytes || blocks_.all().front().start < hurried_) spill();
}

void Scratch::spill() {
  const auto spill = std::make_shared<Spill>();
  std::size_t bytes = 0;
  for (const auto& block : blocks_.all()) {
    if (bytes >= kSpillBytes) break;
    spill->blocks.emplace_back(block.start, block.written());
    bytes += block.used;
  }
  spilling_through_ = spill->blocks.back().first;
  // Nothing may be added to a block that is being written out.
  if (spilling_through_ == blocks_.all().back().start) end_ = end_ + 1;
  spill->retention = Retention::in_scratch(state_, spill->blocks.front().first, spilling_through_);
  spill->name = {FileKind::scratch, jobs_.new_file_number()};

  jobs_.run(
      JobKind::flush, [&disk = jobs_.disk(), spill] { spill->write(disk); },
      [this, spill] {
        bodies_.add(spill->pack);
        blocks_.drop_if([this](const auto& block) { return block.start <= spilling_through_; });
        spilling_through_ = {};
      },
      spill->name.text());
}

}  // namespace waybill::store
