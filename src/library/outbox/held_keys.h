#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "library/outbox/table.h"

namespace waybill::outbox {

/// The rows that wait behind a row of their key which has failed, awaits its next try, or ends a
/// full `Line`.
///
/// A row with a `held_key` holds back every later row of that key. It gets one at its first
/// failure or as the end of a line, and keeps it until it is sent. The rows behind it are *set
/// aside* as reads meet them: they get the `held_key` too, and a `next_try_at` that never comes, so
/// no read meets them again.
///
/// Order does not depend on when rows are released: one that is still behind a `held_key` is just
/// set aside again. Each call throws `sql::Error`.
class HeldKeys {
 public:
  explicit HeldKeys(sql::Connection& database) : table_(database) {}

  /// The condition that row `o` is held back.
  [[nodiscard]] static std::string is_held_back(const OutboxTable& table);

  /// Makes these pending rows hold back their keys.
  void hold_behind(std::span<const std::int64_t> ids);

  /// Returns how many of them were.
  std::int64_t set_aside(std::span<const std::int64_t> ids);

  /// The first row of this key has been sent or deleted.
  void note_freed(std::string key);

  /// Looks at the next few held keys, and adds to `freed` those whose first row no longer holds
  /// them. False once it has seen the last key, after which it starts again.
  bool sweep(std::vector<std::string>& freed);

  /// Releases rows of some of the freed keys, and returns their ids. A locked row stays, with those
  /// behind it, for a later sweep.
  std::vector<std::int64_t> release();

  [[nodiscard]] bool any_freed() const { return !freed_.empty(); }

 private:
  /// The first held rows that meet `condition`, whose parameter is `key`. Each has its id, its key,
  /// and NULL if it holds the key for a reason of its own.
  sql::Result first_rows(std::string_view condition, std::string_view key, std::size_t limit);
  /// Up to a line of the key's first rows, as far as they only follow.
  std::vector<std::int64_t> next_line(std::string_view key);

  OutboxTable table_;
  /// In turn, and each once.
  std::deque<std::string> freed_;
  std::set<std::string> is_freed_;
  std::string swept_through_;
};

}  // namespace waybill::outbox
