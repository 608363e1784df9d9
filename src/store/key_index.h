#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "store/reader.h"
#include "store/run.h"

namespace waybill::store {

/// A key's 128-bit hash. In a row, `high` is the list and `low` the rank.
struct KeyHash {
  ListId high{};
  std::int64_t low = 0;
};

[[nodiscard]] KeyHash hash_key(std::string_view key, std::uint64_t seed);

struct KeyLookup {
  std::optional<Row> row;
  bool deferred = false;
};

/// Rows by hash, for dedupe keys, schedule keys and traces. Its memory is fixed: rows move to runs,
/// and an absent key almost never costs a read, since each run has a Bloom filter.
class KeyIndex {
 public:
  /// Rows that are not in a run yet.
  struct Table {
    std::vector<Row> rows;

    // Rows are chained by hash only when a key is looked up, so writing traces costs no hashing.
    // Only the store's own thread uses these.
    mutable std::vector<std::uint32_t>
        earlier;  ///< For each row, the one before it with that hash.
    mutable boost::unordered_flat_map<ListId, std::uint32_t> newest;
  };

  explicit KeyIndex(Reader& reader) : reader_(reader) {}

  /// Requires that rows of one key come with rising ids.
  void insert(const Row& row) { fresh_.rows.push_back(row); }

  /// The key's last row, which may have lapsed.
  [[nodiscard]] KeyLookup newest(KeyHash key, IfCold if_cold) const;

  /// Every row with that half of a hash, in no order. Some may have lapsed.
  [[nodiscard]] std::vector<Row> all(ListId high) const;

  [[nodiscard]] std::size_t fresh_rows() const { return fresh_.rows.size(); }

  /// Sets the fresh rows aside, to be written to a run. Null if there are none.
  [[nodiscard]] std::shared_ptr<const Table> freeze();

  /// Call when that run is among `runs()`.
  void thaw();

  void release_memory();

  [[nodiscard]] RunList& runs() { return runs_; }

 private:
  Reader& reader_;
  Table fresh_;
  std::shared_ptr<Table> frozen_;
  Table spare_;
  RunList runs_;
  mutable std::vector<Row> page_;
};

}  // namespace waybill::store
