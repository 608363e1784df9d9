// Changes a stored data directory, and opens it. Checksums are put right again, or nearly every
// input would end at the first of them.

#include <cstdint>
#include <string_view>

#include "base/log.h"
#include "cli/repair/repair.h"
#include "sim/sim_store.h"
#include "sim/stored_formats.h"
#include "store/recovery.h"

namespace {

using namespace waybill;
using namespace waybill::store;
using Files = sim::SimDisk::Contents;

struct Sample {
  Sample() {
    log::configure(log::Level::error, log::Format::text);
    sim::SimDisk disk(0, files);
    checkpoint = FileName{FileKind::checkpoint, newest_checkpoints(list_files(disk))[0]}.text();
    const auto header = load<Checkpoint::Header>(files[checkpoint].data());
    end = read_log(disk, {header.log_id, 0, header.offset},
                   [this](const BatchView& batch) { records += batch.records; });
  }

  Files files = sim::stored_format(kFormatVersion);
  std::string checkpoint;
  LogEnd end;
  std::string records;  ///< After the checkpoint.
};

/// Each edit is two bytes of position and a byte to put there.
void edit(std::string& bytes, std::string_view edits) {
  for (; edits.size() >= 3 && !bytes.empty(); edits.remove_prefix(3)) {
    bytes[load<std::uint16_t>(edits.data()) % bytes.size()] = edits[2];
  }
}

void end_log_with(Files& files, const LogEnd& end, std::string_view records) {
  BatchHeader header{.log_id = end.log_id,
                     .offset = end.offset,
                     .records_bytes = static_cast<std::uint32_t>(records.size()),
                     .records_checksum = checksum(records)};
  header.checksum = own_checksum(header);
  std::erase_if(files, [&](const auto& file) {
    const FileName name = *FileName::parse(file.first);
    return name.kind == FileKind::log && name.first > segment_number(end.offset);
  });
  std::string& segment = files[segment_name(end.offset)];
  segment.resize(position_of(end.offset));
  segment.append(bytes_of(header)).append(records);
}

Files changed(const Sample& sample, std::uint8_t how, std::string_view input) {
  Files files = sample.files;
  std::string& checkpoint = files[sample.checkpoint];
  if (how % 4 == 0) {
    edit(std::next(files.begin(), how / 4 % std::ssize(files))->second, input);
  } else if (how % 4 == 1) {
    end_log_with(files, sample.end, input);
  } else if (how % 4 == 2) {
    std::string records = sample.records;
    edit(records, input);
    const auto header = load<Checkpoint::Header>(checkpoint.data());
    end_log_with(files, {header.log_id, 0, header.offset}, records);
  } else {
    checkpoint.resize(checkpoint.size() - sizeof(std::uint32_t));
    edit(checkpoint, input);
    checkpoint += bytes_of(checksum(checkpoint));
  }
  return files;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const Sample sample;
  if (size == 0) return 0;
  sim::SimDisk disk(0,
                    changed(sample, data[0], {reinterpret_cast<const char*>(data) + 1, size - 1}));
  try {
    if (data[0] % 4 == 0) (void)repair::examine(disk, {});
    sim::SimStore opened(disk);
    for (int turn = 0; turn < 20; ++turn) {
      (void)opened.store.request_sync();
      (void)opened.store.end_turn({});
      (void)opened.workers.finish_one();
    }
    opened.store.close({});
  } catch (const StoreError&) {
    // Refusing is right. Crashing or hanging is not.
  }
  return 0;
}
