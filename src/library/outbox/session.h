#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "waybill/sql.h"

namespace waybill::outbox {

/// Opens a connection whose statements run under the outbox's own time limits and planner settings,
/// none of which reaches another client of a pooler.
[[nodiscard]] std::unique_ptr<sql::Connection> open_session(const sql::Source& database);

/// The same, but throws `Kind::refused` for a server setting under which a relay cannot work.
[[nodiscard]] std::unique_ptr<sql::Connection> open_relay_session(const sql::Source& database);

/// A session that threads take turns with.
class SharedSession {
 public:
  explicit SharedSession(std::unique_ptr<sql::Connection> session) : session_(std::move(session)) {}

  template <typename Action>
  auto use(Action action) {
    const std::lock_guard lock(mutex_);
    return action(*session_);
  }

 private:
  std::mutex mutex_;
  std::unique_ptr<sql::Connection> session_;
};

}  // namespace waybill::outbox
