#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/work.h"
#include "store/key_table.h"
#include "store/reader.h"
#include "store/run.h"

namespace waybill::store {

/// A key's 128-bit hash. In a row, `high` is the list and `low` the rank.
struct KeyHash {
  ListId high{};
  std::int64_t low = 0;
};

[[nodiscard]] KeyHash hash_key(std::string_view key, std::uint64_t seed);

/// Under this, a message that reuses the body at that offset has a key.
[[nodiscard]] inline KeyHash body_key(Offset body) { return hash_key(bytes_of(body), 0); }

/// The row of a key that lasts as long as `message`.
[[nodiscard]] inline Row key_row(KeyHash key, Row message) {
  message.list = key.high;
  message.rank = key.low;
  message.stamp = 0;
  return message;
}

/// How far a scan of the keys has come.
struct KeyScan {
  RowKey reached;
  bool at_end = false;
  bool deferred = false;
};

/// Rows by hash, for dedupe keys, schedule keys and traces. Its memory is fixed: rows move to runs,
/// and an absent key almost never costs a read, since each run has a Bloom filter.
class KeyIndex {
 public:
  KeyIndex(Reader& reader, WorkMeter& meter) : reader_(reader), meter_(meter) {}

  /// Requires that rows of one key come with rising ids.
  void insert(const Row& row) {
    if (row.stamp != 0) {
      recent_[raw(row.list) % kRecentKeys] = {tag_of(row.list),
                                              static_cast<std::uint16_t>(memtable_rows())};
    }
    memtable_.add(row);
  }

  /// Puts `row` in the place of `recent`, if that has its id.
  [[nodiscard]] bool replace(const Row& row);

  /// The last timed row with that half of a hash, if it came lately; else null. It asks only a
  /// table small enough for the CPU's cache.
  [[nodiscard]] const Row* recent(ListId high) const {
    const auto [tag, number] = recent_[raw(high) % kRecentKeys];
    const std::size_t back = static_cast<std::uint16_t>(memtable_rows() - 1 - number);
    if (tag != tag_of(high) || back >= memtable_rows()) return nullptr;
    const Row& row = memtable_.rows()[memtable_rows() - 1 - back];
    return row.list == high ? &row : nullptr;
  }

  void prefetch(ListId high) const;
  /// The key's last row, which may have lapsed.
  [[nodiscard]] LookUp<Row> newest(KeyHash key, IfCold if_cold) const;

  /// Every row with that half of a hash, in no order. Some may have lapsed.
  [[nodiscard]] std::vector<Row> all(ListId high) const;

  using Visit = std::function<void(const Row&)>;
  /// How many rows have come since the start.
  [[nodiscard]] std::uint64_t rows_added() const { return rows_before_memtable_ + memtable_rows(); }
  /// Visits up to `limit` of the rows from number `first` on that are not in a run yet. Returns the
  /// number to go on from.
  [[nodiscard]] std::uint64_t visit_memory(std::uint64_t first, std::size_t limit,
                                           const Visit& visit) const;
  /// Visits up to `limit` rows after `after`, in order.
  [[nodiscard]] KeyScan visit_runs(RowKey after, std::size_t limit, const Visit& visit) const;

  /// Whether `newest` has been called since the start.
  [[nodiscard]] bool asked() const { return asked_; }

  [[nodiscard]] std::size_t memtable_rows() const { return memtable_.rows().size(); }

  /// Sets the memtable rows aside, to be written to a run. Null if there are none.
  [[nodiscard]] std::shared_ptr<const KeyTable> freeze();

  /// Call when that run is among `runs()`.
  void thaw();

  void release_memory();

  [[nodiscard]] RunList& runs() { return runs_; }

 private:
  struct Recent {
    std::uint16_t tag = 0;
    std::uint16_t number = 0;  ///< The low bits of its row's.
  };

  static constexpr std::size_t kRecentKeys = 1U << 15U;

  static std::uint16_t tag_of(ListId high) { return static_cast<std::uint16_t>(raw(high) >> 32U); }

  Reader& reader_;
  WorkMeter& meter_;
  mutable KeyTable memtable_;
  std::shared_ptr<KeyTable> frozen_;
  KeyTable spare_;
  std::vector<Recent> recent_ = std::vector<Recent>(kRecentKeys);
  RunList runs_;
  std::uint64_t rows_before_memtable_ = 0;
  mutable bool asked_ = false;
  mutable bool found_in_run_ = false;  ///< By the last look-up. Resends come in crowds.
};

}  // namespace waybill::store
