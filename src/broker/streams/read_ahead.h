#pragma once

#include <cstdint>
#include <span>

#include "broker/types.h"
#include "store/contents.h"

namespace waybill::broker {

/// Keeps the disk ahead of one reader that replays what is not in the page cache. The kernel alone
/// stays so close that the reader would wait for another thread every few hundred messages.
class ReadAhead {
 public:
  void on_deferred() { cold_until_ = read_bytes_ + kColdBytes; }
  void on_read(const Row& row) { read_bytes_ += bytes_of(row); }

  /// `rows` are those that the reader comes to next. `readers` share the stream.
  void go_on(store::Contents& contents, std::span<const Row> rows, std::size_t readers);

 private:
  /// After so much without a wait, the rest may well be cached.
  static constexpr std::uint64_t kColdBytes = 64U << 20U;

  [[nodiscard]] static std::uint64_t bytes_of(const Row& row) {
    return std::uint64_t{row.record_bytes} + (row.has_body_apart() ? row.body_bytes : 0);
  }
  /// Whether most of the log around them is theirs.
  [[nodiscard]] static bool are_dense(std::span<const Row> rows);

  std::uint64_t read_bytes_ = 0;
  std::uint64_t cold_until_ = 0;  ///< These two are values of `read_bytes_`.
  std::uint64_t fetched_until_ = 0;
  store::Offset next_{};  ///< Where the last fetch ended.
};

}  // namespace waybill::broker
