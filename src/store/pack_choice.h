#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "store/body_file.h"
#include "store/options.h"

namespace waybill::store {

using BodyFiles = std::vector<std::shared_ptr<const BodyFile>>;

/// Chooses the neighbouring files whose packing gives most back for what it writes.
class PackChoice {
 public:
  struct Group {
    BodyFiles files;
    std::uint64_t bytes = 0;
    std::uint64_t live_bytes = 0;

    /// With the pack's table.
    [[nodiscard]] std::uint64_t pack_bytes() const { return live_bytes + (live_bytes / 8); }
  };

  /// A file is worth packing if two thirds of it are garbage, or one part in `garbage_divisor`
  /// unless that is 0. The pack must fit in `room`. Files are joined up to the size of a segment,
  /// for which the reserve has room when they are packed again.
  PackChoice(const Options& options, std::uint64_t garbage_divisor, std::uint64_t room)
      : pack_bytes_max_(std::max(options.segment_bytes, kPackBytesMaxAtLeast)),
        garbage_divisor_(garbage_divisor),
        room_(room) {}

  /// Requires every file that stays, in order.
  void offer(const std::shared_ptr<const BodyFile>& file, std::uint64_t live_bytes);
  /// In place of `offer`, for a file that must not be packed.
  void skip() { end_group(); }
  /// Has no files if nothing is worth packing.
  [[nodiscard]] Group finish();

 private:
  static constexpr std::uint64_t kPackBytesMaxAtLeast = 128U << 10U;

  /// Packs below this size join their neighbours, so that files stay few.
  [[nodiscard]] std::uint64_t small_pack_bytes() const { return pack_bytes_max_ / 16; }
  /// Above this size they join only others of like size, so that a body is rewritten few times.
  [[nodiscard]] std::uint64_t tiny_pack_bytes() const { return pack_bytes_max_ / 128; }
  [[nodiscard]] bool is_wasteful(std::uint64_t bytes, std::uint64_t live_bytes) const;
  [[nodiscard]] bool takes(const BodyFile& file, std::uint64_t live_bytes) const;
  void end_group();

  std::uint64_t pack_bytes_max_;
  std::uint64_t garbage_divisor_;
  std::uint64_t room_;
  Group group_;
  bool has_waste_ = false;
  Group best_;
};

}  // namespace waybill::store
