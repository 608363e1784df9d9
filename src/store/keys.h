#pragma once

#include <array>
#include <optional>
#include <vector>

#include "store/journal.h"
#include "store/key_index.h"

namespace waybill::store {

/// A key that lasts until some time.
struct TimedKey {
  KeyHash hash;
  WallTime until;
  std::array<std::uint64_t, 2> value{};  ///< Its user's.
  Owner owner{};  ///< Once that has left the catalog, the key may be dropped for its space.
  std::uint64_t serial = 0;  ///< Later keys have higher ones.

  [[nodiscard]] static TimedKey from_row(const Row& row) {
    return {{row.list, row.rank},
            time_of(row.stamp),
            {raw(row.offset), (std::uint64_t{row.record_bytes} << 32U) | row.body_bytes},
            Owner(raw(row.body)),
            raw(row.id)};
  }
  [[nodiscard]] Row to_row() const {
    return {hash.high,
            hash.low,
            MessageId{serial},
            Offset{value[0]},
            static_cast<std::uint32_t>(value[1] >> 32U),
            static_cast<std::uint32_t>(value[1]),
            ticks(until),
            Offset{static_cast<std::uint32_t>(owner)}};
  }
};

/// The store's keys. Each lasts either as long as a message, or for a time; which of the two is
/// known from its hash.
class Keys {
 public:
  Keys(State& state, Journal& journal) : state_(state), journal_(journal) {}

  /// Some time before a look-up, so that it need not wait for the memory.
  void prefetch(KeyHash hash) const { state_.keys.prefetch(hash.high); }

  /// A key that lasts as long as `message`.
  void add(KeyHash hash, const Row& message) {
    const Row row = key_row(hash, message);
    state_.add_key(row);
    if (row.durable()) journal_.append(RecordType::key, trimmed_bytes_of(row));
  }
  /// The newest message with that key, which may be gone. Its row lacks list, rank and stamp.
  [[nodiscard]] LookUp<Row> find_message(KeyHash hash, IfCold if_cold) const {
    return state_.keys.newest(hash, if_cold);
  }

  /// The keys of all messages with that half of a hash, in no order. Some may be gone. It may wait
  /// for the disk.
  [[nodiscard]] std::vector<Row> all_messages(ListId high) const { return state_.keys.all(high); }

  /// The store chooses the serial.
  void add(TimedKey key, bool durable) {
    key.serial = state_.next_serial;
    put(key, durable);
  }
  /// Outdates the key with that hash and serial, which may still be among `all_timed`.
  [[gnu::flatten]] void put(const TimedKey& key, bool durable) {
    const Row row = key.to_row();
    state_.add_key(row);
    if (durable) journal_.append(RecordType::key, trimmed_bytes_of(row));
  }
  /// The newest with that hash, which may have lapsed.
  [[nodiscard]] LookUp<TimedKey> find_timed(KeyHash hash, IfCold if_cold) const {
    const auto [row, deferred] = state_.keys.newest(hash, if_cold);
    return {row ? std::optional(TimedKey::from_row(*row)) : std::nullopt, deferred};
  }
  /// The newest with that half of a hash, if it came lately. It costs next to nothing.
  [[nodiscard]] std::optional<TimedKey> recent_timed(ListId high) const {
    const Row* row = state_.keys.recent(high);
    return row != nullptr ? std::optional(TimedKey::from_row(*row)) : std::nullopt;
  }
  /// All with that half of a hash, in no order. It may wait for the disk.
  [[nodiscard]] std::vector<TimedKey> all_timed(ListId high) const {
    std::vector<TimedKey> keys;
    for (const Row& row : state_.keys.all(high)) keys.push_back(TimedKey::from_row(row));
    return keys;
  }

  /// No key has this serial or a higher one yet.
  [[nodiscard]] std::uint64_t next_serial() const { return state_.next_serial; }
  [[nodiscard]] std::uint64_t rows_added() const { return state_.keys.rows_added(); }
  /// These two visit every timed key, outdated ones too. See `KeyIndex`.
  [[nodiscard]] std::uint64_t visit_timed_in_memory(std::uint64_t first, std::size_t limit,
                                                    const auto& visit) const {
    return state_.keys.visit_memory(first, limit, if_timed(visit));
  }
  [[nodiscard]] KeyScan visit_timed_in_runs(RowKey after, std::size_t limit,
                                            const auto& visit) const {
    return state_.keys.visit_runs(after, limit, if_timed(visit));
  }

 private:
  static KeyIndex::Visit if_timed(const auto& visit) {
    return [&visit](const Row& row) {
      if (row.stamp != 0) visit(TimedKey::from_row(row));
    };
  }

  State& state_;
  Journal& journal_;
};

}  // namespace waybill::store
