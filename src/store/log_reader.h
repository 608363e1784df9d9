#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "store/disk.h"
#include "store/log.h"
#include "store/records.h"

namespace waybill::store {

struct BatchView {
  BatchHeader header;
  std::string_view records;

  [[nodiscard]] Offset records_offset() const { return header.offset + sizeof header; }

  /// Where the batch after this one starts.
  [[nodiscard]] Offset next() const {
    return (header.flags & BatchHeader::kEndsSegment) != 0
               ? segment_of(header.offset) + kLogSegmentSpan
               : records_offset() + records.size();
  }
};

/// The batch at the start of `bytes`, if it is whole and was written at `offset` of this log.
[[nodiscard]] std::optional<BatchView> batch_at(std::string_view bytes, std::uint64_t log_id,
                                                Offset offset);

/// The same for a batch that is known to have been whole once. It corrects one wrong byte of its
/// header, and one of its records, in `bytes`. A message must never be read from those.
[[nodiscard]] std::optional<BatchView> corrected_batch_at(std::span<char> bytes,
                                                          std::uint64_t log_id, Offset offset);

/// Where headers lie in `rest`, which starts at `end`.
[[nodiscard]] std::vector<std::size_t> find_headers(std::string_view rest, const LogEnd& end);

/// Whether a header shows that the start of `rest`, which lies at `end`, had been synced.
[[nodiscard]] bool holds_later_header(std::string_view rest, const LogEnd& end);

/// Offers each batch from `start` on, and returns where the log ends. A batch that is not whole is
/// a torn tail only if nothing was written after it; otherwise it had been synced, and is damage
/// unless it can be corrected.
[[nodiscard]] LogEnd read_log(Disk& disk, LogEnd start,
                              const std::function<void(const BatchView&)>& visit);

/// Makes the log end at `end`, where a batch starts or the log ends already. If the power fails
/// meanwhile, it must be repeated before the log is read.
void cut_log(Disk& disk, const LogEnd& end);

}  // namespace waybill::store
