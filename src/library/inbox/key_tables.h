#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

#include "library/inbox/key.h"
#include "waybill/sql.h"

namespace waybill::inbox {

/// Where one database stands among an inbox's shards.
struct Layout {
  std::size_t database = 0;
  std::size_t databases = 1;
  int tables = 1;
};

/// One consumer's keys in one database. Safe on any thread. Each call throws `sql::Error`.
class KeyTables {
 public:
  KeyTables(std::string consumer, Layout layout, std::chrono::milliseconds keep);

  /// Creates what is missing. Refuses a layout other than the recorded one, under which old keys
  /// would be looked for in the wrong place. Only the first success does anything.
  void prepare(sql::Connection& database);

  /// False if the key is there. Waits for any open transaction that has inserted it.
  [[nodiscard]] bool insert(sql::Connection& database, int table, const Key& key) const;

  /// Deletes some expired keys, if it is time to. Call it outside any transaction.
  void expire(sql::Connection& database, int table);

 private:
  using Clock = std::chrono::steady_clock;

  std::string consumer_;
  Layout layout_;
  std::chrono::milliseconds keep_;
  std::atomic<bool> prepared_ = false;
  std::vector<std::atomic<Clock::time_point>> next_expiry_;
};

}  // namespace waybill::inbox
