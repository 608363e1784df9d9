#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "library/outbox/row.h"

namespace waybill::outbox {

/// The rows that a relay has read and not yet settled, and the order in which they may go out.
///
/// Rows without a key go at once. Of those that share a key, one is with the broker at a time,
/// because the broker may refuse it and still accept the next. Does no I/O.
class Window {
 public:
  void admit(PendingRow row);

  /// Hands over each row whose turn has come. `publish` may take its message, and must not call
  /// back into the window.
  void launch(const std::function<void(PendingRow&)>& publish);

  /// A launched row was sent, so the next of its key may go.
  void finish(std::int64_t id);

  /// A launched row was not sent. Those behind it are forgotten too, to be read again later.
  void withdraw(std::int64_t id);

  /// Forgets every row that has not been launched.
  void drop_waiting();

  [[nodiscard]] const PendingRow& at(std::int64_t id) const { return rows_.at(id); }
  [[nodiscard]] std::vector<std::int64_t> ids() const;
  [[nodiscard]] Line line(const std::string& key) const;
  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  PendingRow remove(std::int64_t id);

  std::map<std::int64_t, PendingRow> rows_;
  std::vector<std::int64_t> ready_;
  /// For each key with a row ready or launched, the rows that wait behind it.
  std::unordered_map<std::string, std::set<std::int64_t>> behind_;
  std::unordered_map<std::string, Line> lines_;
  std::size_t bytes_ = 0;
};

}  // namespace waybill::outbox
