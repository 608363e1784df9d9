#include "broker/streams/read_ahead.h"

#include <algorithm>

namespace waybill::broker {
namespace {

/// For all readers of a stream together.
constexpr std::uint64_t kStreamAheadBytes = 8U << 20U;
/// Other reads wait for no more than this at a time.
constexpr std::uint64_t kStreamFetchBytes = 1U << 20U;

}  // namespace

bool ReadAhead::are_dense(std::span<const Row> rows) {
  constexpr std::size_t kSampleRows = 32;
  rows = rows.first(std::min(rows.size(), kSampleRows));
  std::uint64_t bytes = 0;
  for (const Row& row : rows) bytes += bytes_of(row);
  return rows.size() > 1 && rows.back().offset - rows.front().offset <= 2 * bytes;
}

void ReadAhead::go_on(store::Contents& contents, std::span<const Row> rows, std::size_t readers) {
  // It grows with what has been read, so a look at a few messages fetches nothing more.
  const std::uint64_t wanted = read_bytes_ + std::min(read_bytes_, kStreamAheadBytes / readers);
  fetched_until_ = std::max(fetched_until_, read_bytes_);
  if (read_bytes_ >= cold_until_ || fetched_until_ + kStreamFetchBytes > wanted ||
      !are_dense(rows)) {
    return;
  }
  next_ = contents.fetch_log(std::max(next_, rows.front().offset), kStreamFetchBytes);
  fetched_until_ += kStreamFetchBytes;
}

}  // namespace waybill::broker
