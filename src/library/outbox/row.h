#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "waybill/message.h"

namespace waybill::outbox {

/// Names a row for good. The id alone does not: a table can be emptied, or restored from a backup.
struct RowName {
  std::int64_t id = 0;
  std::string publish_id{};
};

/// A pending row, as the relay has read it.
struct PendingRow {
  RowName name{};
  int tries = 0;
  /// What it is ordered by; empty if nothing.
  std::string key{};
  /// The key whose later rows it holds back in the table; empty if none.
  std::string held_key{};
  Message message{};
  /// About how much memory the message takes.
  std::size_t bytes = 0;
  /// Why no message can be made of it; empty if one can.
  std::string defect{};
};

/// The rows of one key that a relay has in hand.
struct Line {
  /// A key moves at one row per confirm, so a longer line would only take other keys' room.
  static constexpr std::size_t kRowsMax = 250;
  static constexpr std::size_t kBytesMax = std::size_t{2} << 20;

  std::size_t rows = 0;
  std::size_t bytes = 0;

  [[nodiscard]] bool full() const { return rows >= kRowsMax || bytes >= kBytesMax; }
};

/// A try that failed through the row's own fault.
struct Failure {
  RowName name{};
  /// The row's `tries` before this one.
  int tries = 0;
  std::string reason{};
  bool last = false;
};

}  // namespace waybill::outbox
