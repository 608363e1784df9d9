#include "waybill/outbox.h"

#include <fmt/format.h>

#include "library/outbox/json_columns.h"
#include "library/sql/dialect.h"

namespace waybill::outbox {
namespace {

sql::Param null_if_empty(std::string_view text) {
  return text.empty() ? sql::Param(nullptr) : sql::Param(text);
}

sql::Param epoch_ms(std::optional<std::chrono::system_clock::time_point> time) {
  if (!time) {
    return nullptr;
  }
  return std::chrono::ceil<std::chrono::milliseconds>(time->time_since_epoch()).count();
}

}  // namespace

std::int64_t add(sql::Connection& database, const Message& message, const AddOptions& options) {
  const bool returns_id = database.dialect() != sql::Dialect::mysql;
  const sql::Result inserted = database.execute(
      fmt::format(
          "INSERT INTO waybill_outbox (exchange, routing_key, body, message_id, content_type,"
          " headers, properties, ordering_key, deliver_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, {}){}",
          sql::time_from_ms(database.dialect(), "?"), returns_id ? " RETURNING id" : ""),
      {message.exchange, message.routing_key, sql::Bytes{message.body},
       message.message_id.empty() ? unique_id() : message.message_id,
       null_if_empty(message.content_type), null_if_empty(write_headers(message)),
       null_if_empty(write_properties(message)), null_if_empty(options.ordering_key),
       epoch_ms(options.deliver_at)});
  return returns_id ? inserted.rows.at(0).integer(0) : inserted.insert_id;
}

bool cancel(sql::Connection& database, std::int64_t id) {
  const std::string statement = fmt::format(
      "DELETE FROM waybill_outbox WHERE id = ? AND deliver_at > {}", sql::now(database.dialect()));
  return database.execute(statement, {id}).affected > 0;
}

}  // namespace waybill::outbox
