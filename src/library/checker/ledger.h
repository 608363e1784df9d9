#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "waybill/sql.h"

/// The table `waybill_checks`. Each call blocks, and throws `sql::Error`.
///
/// A message has a row once it has a receipt or has run out of resends. Its status is `done`,
/// which never changes; `failed`; `retrying`, until a checker has acted on a person's retry; or
/// `pending`, after that.
namespace waybill::checks {

/// What it takes to ask for a message again.
struct Check {
  std::string message_id;
  std::string reply_to;
  std::chrono::milliseconds every{};
};

struct FailedCheck {
  Check check;
  std::string reason;
  std::int64_t failed_at_ms = 0;
};

void create_ledger(sql::Connection& database);

[[nodiscard]] bool is_done(sql::Connection& database, std::string_view message_id);
void record_receipt(sql::Connection& database, std::string_view message_id, bool done);
void give_up(sql::Connection& database, const Check& check, std::string_view reason);

/// Those among `ids`, or all if `ids` is empty.
[[nodiscard]] std::vector<FailedCheck> list_failed(sql::Connection& database,
                                                   const std::vector<std::string>& ids);

/// Marks as `retrying` those of them whose sender is known, and returns how many.
std::int64_t retry_failed(sql::Connection& database, const std::vector<std::string>& ids);

/// A bounded batch.
[[nodiscard]] std::vector<Check> next_retrying(sql::Connection& database);
void note_restarted(sql::Connection& database, std::string_view message_id);

}  // namespace waybill::checks
