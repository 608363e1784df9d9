#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>

#include "outbox/table.h"

namespace waybill::outbox {

/// The rows that wait behind a row of their key which has failed, or awaits its next try.
///
/// A row with a `held_key` holds back every later row of that key. It gets one at its first
/// failure, and keeps it until it is sent. The rows behind it are *set aside* as reads meet them:
/// they get the `held_key` too, and a `next_try_at` that never comes, so no read meets them again.
///
/// Order does not depend on when rows are released: one that is still behind a `held_key` is just
/// set aside again. Each call throws `sql::Error`.
class HeldKeys {
 public:
  explicit HeldKeys(sql::Connection& database) : table_(database) {}

  /// The condition that row `o` is held back.
  [[nodiscard]] static std::string is_held_back(const OutboxTable& table);

  /// Gives a `held_key` to each failed row that should have one.
  void mark_failed_rows();

  void set_aside(std::span<const std::int64_t> ids);

  /// The first row of this key has been sent or deleted.
  void note_freed(std::string key) { freed_.push_back(std::move(key)); }

  /// Looks at the next few held keys, for one whose first row was deleted or settled by hand, or
  /// by a process that stopped before it released the rest. True if it found one.
  bool sweep();

  /// Releases rows of some of the freed keys. False if there was no such key.
  bool release();

 private:
  /// The first held rows that meet `condition`, whose parameter is `key`. Each has its id, its key,
  /// and NULL if it holds the key for a reason of its own.
  sql::Result first_rows(std::string_view condition, std::string_view key, std::size_t limit);

  OutboxTable table_;
  std::deque<std::string> freed_;
  std::string swept_through_;
};

}  // namespace waybill::outbox
