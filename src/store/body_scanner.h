#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "store/body_file.h"
#include "store/correction.h"
#include "store/findings.h"

namespace waybill::store {

/// Reads a segment or a pack from front to back in constant memory, and tells its sound records
/// from its damaged ones. Any thread may make one.
class BodyScanner {
 public:
  /// Gets, in order, each sound message record with its header, and each damaged stretch with null.
  /// The position is that in the file.
  using Visit = std::function<void(Stretch, std::uint64_t position, const MessageHeader*)>;

  /// `written` is where the log ends, if that is in this file.
  BodyScanner(const BodyFile& file, std::uint64_t log_id, std::optional<Offset> written = {},
              Visit visit = nullptr);

  /// Reads about `bytes_max`, from 0, the start of a batch or an earlier result's `next`.
  [[nodiscard]] Findings scan(std::uint64_t from, std::uint64_t bytes_max);

  /// Offers those bytes of the file in pieces.
  void read(std::uint64_t position, std::uint64_t bytes,
            const std::function<void(std::string_view)>& use);

 private:
  void scan_batch();
  void scan_extent(std::uint64_t stop);
  [[nodiscard]] std::optional<BatchHeader> read_batch_header(std::uint64_t position);
  [[nodiscard]] std::uint64_t find_batch_after(std::uint64_t position);
  [[nodiscard]] std::optional<Flip> find_flip_in(const BatchHeader& header, std::uint64_t start);

  /// For records that are right but for `flip`, whose `at` is a position in the file.
  void walk(std::uint64_t position, std::uint64_t end, Flip flip);
  /// For records that only their own checksums vouch for. Returns where it has got to, which is the
  /// first end of a sound record past `stop`, or `end`.
  std::uint64_t sift(std::uint64_t position, std::uint64_t end, std::uint64_t stop);

  void note_damage(std::uint64_t position, std::uint64_t end);
  void note_flip(std::uint64_t position, std::uint8_t bits);
  [[nodiscard]] Offset offset_at(std::uint64_t position) const {
    return extent_.start + (position - extent_.position);
  }

  /// Shorter at the end of the file. Valid until the next read.
  [[nodiscard]] std::string_view view(std::uint64_t position, std::size_t bytes);
  [[nodiscard]] std::uint32_t checksum_of(std::uint64_t position, std::uint64_t bytes);
  template <Stored T>
  [[nodiscard]] T read_struct(std::uint64_t position, Flip flip = {});

  const BodyFile& file_;
  std::uint64_t log_id_;
  bool is_tail_;
  std::uint64_t end_;
  Visit visit_;
  BodyFile::Extent extent_;  ///< The one that is being read.
  Findings findings_;
  std::string window_;
  std::uint64_t window_position_ = 0;
};

}  // namespace waybill::store
