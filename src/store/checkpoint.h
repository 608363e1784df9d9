#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "store/disk.h"
#include "store/id_set.h"
#include "store/records.h"
#include "store/run.h"

namespace waybill::store {

struct SegmentUse {
  Offset segment{};
  std::uint64_t bytes = 0;
};

/// The store's state at one offset of the log. The bulk of it is in the runs that it names, which
/// it shares with the checkpoints before and after it.
struct Checkpoint {
  struct Header {
    std::array<char, 8> magic{'W', 'A', 'Y', 'B', 'I', 'L', 'L', '\0'};
    std::uint16_t version = kFormatVersion;
    std::uint16_t clean = 0;            ///< 1 if the broker stopped right after it.
    std::uint32_t second_checksum = 0;  ///< Of all between the header and the checksum at the end.
    std::uint64_t log_id = 0;
    std::uint64_t epoch = 0;
    Offset offset{};
    MessageId next_id = kFirstId;
    std::uint64_t next_serial = 1;
  };

  std::uint64_t number = 0;
  Header header;
  std::shared_ptr<const std::string> catalog = std::make_shared<const std::string>();
  std::shared_ptr<const Liveness> live = std::make_shared<const Liveness>();
  std::vector<Attempts> attempts;
  std::vector<SegmentUse> live_bytes;  ///< In order.
  std::string lists;                   ///< Each a SavedList and its sweeps.
  RunList list_runs;
  RunList key_runs;

  [[nodiscard]] std::string name() const;

  /// Makes it safe on disk, wholly or not at all.
  void write(Disk& disk) const;

  using OpenRun = std::function<std::shared_ptr<const Run>(std::uint64_t number)>;
  [[nodiscard]] static Checkpoint read(Disk& disk, std::uint64_t number, const OpenRun& open_run);
};

/// `file` is the checkpoint of that name.
[[nodiscard]] FileCheck check_of_checkpoint(std::string name, std::shared_ptr<File> file);

/// The two that are kept. They are the same until there is a second.
struct Checkpoints {
  std::shared_ptr<const Checkpoint> older;
  std::shared_ptr<const Checkpoint> newer;
};

}  // namespace waybill::store
