#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "store/congestion.h"
#include "store/jobs.h"
#include "store/log.h"
#include "store/options.h"

namespace waybill::store {

/// Shares out the free space of the disk, and keeps its reserve at the size that is needed.
///
/// Publishers stop first. The broker's own moves stop at a floor below that, and go on as
/// compaction clears away what they leave behind. Work that frees space may use all there is, and
/// the reserve.
class Space {
 public:
  Space(Jobs& jobs, const Options& options, const Log& log, const Congestion& congestion);

  /// Call between turns, with `ticking` once a second. True if moves that waited may now go on.
  [[nodiscard]] bool step(bool ticking, std::uint64_t reserve_needed);

  /// Whether space is to be given back at once, even at some cost.
  [[nodiscard]] bool is_short() const {
    return free_ < short_below() || !trouble_.empty() || moves_wait_from_.has_value();
  }
  /// How much more may be written before that is so.
  [[nodiscard]] std::uint64_t room_until_short() const {
    return free_ - std::min(free_, short_below());
  }
  /// Whether publishers are blocked for it.
  [[nodiscard]] bool is_low() const {
    return free_ < options_.disk_free_bytes_min || !trouble_.empty();
  }
  /// Empty unless the disk is full, or the reserve has been drawn on and is not whole again.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

  /// The moves of a source that makes few are `favoured`, and have a lower floor.
  [[nodiscard]] bool admits_move(bool favoured) {
    if (congestion_.load() < load_max_[favoured ? 1 : 0]) return true;
    note_waiting_move();
    return false;
  }
  /// Where the log ended when moves began to wait. Empty if none does.
  [[nodiscard]] std::optional<Offset> moves_wait_from() const { return moves_wait_from_; }
  /// For when moves wait and compaction finds nothing to do: lowers their floor, and the share of
  /// garbage that is worth packing. False if both are at their lowest.
  [[nodiscard]] bool concede();
  /// While space is short, a file is worth packing if one part in this many is garbage.
  [[nodiscard]] std::uint64_t garbage_divisor(bool quiet) const;

  /// How large a file a job may write, if it frees more than that, and if it does not.
  [[nodiscard]] std::uint64_t room_to_free_space() const;
  [[nodiscard]] std::uint64_t room_to_spare() const;
  /// Counts a job's file as written from its start to its end.
  void claim(std::uint64_t bytes) { claimed_ += bytes; }
  void release(std::uint64_t bytes) { claimed_ -= bytes; }

 private:
  [[nodiscard]] std::uint64_t short_below() const;
  /// The least change of space that is worth a look.
  [[nodiscard]] std::uint64_t grain() const { return options_.segment_bytes / 16; }
  [[nodiscard]] std::uint64_t pledged() const { return claimed_ + congestion_.unwritten_bytes(); }
  [[nodiscard]] std::uint64_t room_for_moves(unsigned concessions) const;
  [[gnu::noinline]] void note_waiting_move();
  void tick();
  void measure();
  void note_whether_full(bool drawn, bool ticking);
  void resize_reserve(bool ticking);

  Jobs& jobs_;
  const Options& options_;
  const Log& log_;
  const Congestion& congestion_;

  std::uint64_t free_ = ~std::uint64_t{0} / 2;  ///< Until it is measured.
  std::uint64_t claimed_ = 0;
  std::uint64_t progress_seen_ = 0;
  std::uint64_t jobs_seen_ = 0;
  std::string trouble_;

  std::uint64_t reserved_ = 0;
  std::uint64_t reserve_needed_ = 0;
  std::uint64_t draws_seen_ = 0;
  bool resizing_ = false;
  bool resize_failed_ = false;

  std::array<std::uint64_t, 2> load_max_{free_, free_};  ///< For usual moves, then favoured ones.
  std::optional<Offset> moves_wait_from_;
  std::uint64_t ticks_since_wait_ = 0;
  unsigned concessions_ = 0;
};

}  // namespace waybill::store
