#pragma once

#include <cstdint>
#include <optional>

namespace waybill::store {

/// The sizes that pace the store. Tests make them tiny, to reach every path with a few messages.
struct Options {
  std::uint64_t log_id = 0;  ///< For a new store: a random number that clients cannot guess.
  std::uint64_t segment_bytes = 16U << 20U;
  std::uint64_t checkpoint_bytes = 64U << 20U;  ///< Of log: what a restart may have to replay.
  std::uint64_t unsynced_bytes = 16U << 20U;    ///< Past this, publishers wait.
  /// A body of this size gets a record of its own, which moves share. A smaller one is cheaper to
  /// copy than to read apart.
  std::uint64_t body_apart_bytes = 4U << 10U;
  std::uint64_t cached_log_bytes = 4U << 20U;
  std::uint64_t scratch_bytes = 32U << 20U;  ///< Transient messages past this spill to files.
  std::uint64_t list_memtable_rows = 1U << 15U;
  std::uint64_t key_memtable_rows = 400'000;
  std::uint64_t attempts_max = 50'000;    ///< See `Store::has_many_attempts`.
  std::uint64_t disk_free_bytes_min = 0;  ///< Near this, space is given back with all haste.
  std::uint64_t slice_percent = 100;      ///< See `WorkMeter`.
  /// How fast every file is checked in the background. 0 turns that off.
  std::uint64_t scrub_bytes_per_second = 32U << 20U;
  std::optional<std::uint16_t> format;  ///< To write, if not the newest.
  bool mirrored = false;                ///< Other stores keep the same log: see `Store::follow`.
};

}  // namespace waybill::store
