// A message is lost on its way. `waybill checker` notices, and the sender sends it again.

#include <waybill/delivery_check.h>

#include "../example.h"

namespace {

using namespace waybill;
using example::say;

/// The sender keeps no copy of a message: it builds it again from its own data.
std::optional<Message> invoice_message(const std::string& id) {
  const auto found =
      example::open_database()->execute("SELECT text FROM checked_invoices WHERE id = ?", {id});
  if (found.rows.empty()) {
    return std::nullopt;
  }
  const std::string text(found.rows[0].text(0));
  say("sending: " + text);
  return Message{.routing_key = "invoices", .body = text, .message_id = id};
}

Verdict book(const Delivery& invoice) {
  say("booked: " + invoice.body);
  return Verdict::done;
}

}  // namespace

int main() try {
  const auto database = example::open_database();
  database->execute(
      "CREATE TABLE IF NOT EXISTS checked_invoices (id VARCHAR(32) PRIMARY KEY, text TEXT)");
  Connection broker(example::setting("BROKER_URL"));
  broker.declare(Queue{.name = "invoices"});
  checks::Sender sender(broker, "invoices.resend", invoice_message, example::minutes(10));

  const Handler book_with_receipt = checks::with_receipts(broker, book);
  bool first = true;
  const Consumer bookkeeper(broker, "invoices", [&](const Delivery& invoice) {
    if (std::exchange(first, false)) {
      say("lost: " + invoice.body);  // Acknowledged, and never handled.
      return Verdict::done;
    }
    return book_with_receipt(invoice);
  });

  const std::string id = unique_id();
  database->execute("INSERT INTO checked_invoices VALUES (?, 'invoice 1001')", {id});
  if (const Outcome outcome = sender.send(*invoice_message(id)); !outcome.confirmed()) {
    throw std::runtime_error(outcome.reason);
  }
  example::wait_until([&] {
    const char* query = "SELECT 1 FROM waybill_checks WHERE message_id = ? AND status = 'done'";
    return !database->execute(query, {id}).rows.empty();
  });
  say("the checker has its receipt");
} catch (const std::exception& error) {
  return example::report(error);
}
