#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "waybill/message.h"
#include "waybill/sql.h"

/// Messages that are committed with the application's own data, and published by a `Relay`.
/// Each call blocks on the database, runs on the caller's thread, and throws `sql::Error`.
namespace waybill::outbox {

/// The statements that create the outbox's tables, or upgrade them. They are safe to run again.
[[nodiscard]] std::vector<std::string> schema(sql::Dialect dialect);

/// Runs `schema`. Call it outside any transaction.
void init(sql::Connection& database);

struct AddOptions {
  /// Messages with the same key are published in order. The default is the `schedule_key`, if any.
  std::string ordering_key{};
  /// The relay keeps the message until then, outside any ordering.
  std::optional<std::chrono::system_clock::time_point> deliver_at{};
};

/// Inserts the message as part of the connection's open transaction, and returns the row's id.
/// It is published if, and only if, that transaction commits; always persistent and mandatory.
///
/// Throws `std::invalid_argument`, having written nothing, for a header that JSON cannot hold:
/// bytes, a timestamp, a decimal, or text that is not UTF-8.
std::int64_t add(sql::Connection& database, const Message& message, const AddOptions& options = {});

/// Deletes a row whose `deliver_at` has not come, as part of the open transaction. False if it is
/// too late: the message has been published, or will be.
bool cancel(sql::Connection& database, std::int64_t id);

struct FailedRow {
  std::int64_t id = 0;
  std::string exchange{};
  std::string routing_key{};
  std::string message_id{};
  int tries = 0;
  std::string reason{};
  std::chrono::system_clock::time_point failed_at{};
  /// The key that it holds back, if any, and how many rows of that key are pending.
  std::string ordering_key{};
  std::int64_t held = 0;
};

/// The `failed` rows among `ids`, or all of them if `ids` is empty, in id order.
[[nodiscard]] std::vector<FailedRow> list_failed(sql::Connection& database,
                                                 const std::vector<std::int64_t>& ids = {});

/// Makes those same rows `pending`, with no tries spent, and returns how many they were.
std::int64_t retry_failed(sql::Connection& database, const std::vector<std::int64_t>& ids = {});

/// Deletes those same rows, so that their keys go on without them, and returns how many they were.
std::int64_t discard_failed(sql::Connection& database, const std::vector<std::int64_t>& ids = {});

struct Backlog {
  /// Pending rows that are due, and how long the oldest of them has been.
  std::int64_t due = 0;
  std::chrono::milliseconds oldest_age{};
  /// Pending rows whose `deliver_at` has not come.
  std::int64_t scheduled = 0;
  std::int64_t failed = 0;
  /// The due rows that a failed row holds back, and how many keys they have.
  std::int64_t held = 0;
  std::int64_t held_keys = 0;
};

/// Reads every pending and failed row, and no sent one.
[[nodiscard]] Backlog measure_backlog(sql::Connection& database);

}  // namespace waybill::outbox
