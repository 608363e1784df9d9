// Adding an employee sends a welcome mail: through the outbox, and guarded by the inbox.

#include <waybill/inbox.h>
#include <waybill/outbox.h>

#include <atomic>
#include <fstream>
#include <map>

#include "../curl_call.h"
#include "../example.h"

namespace {

using namespace waybill;
using example::say;

Message welcome_of(const std::string& employee) {
  return {.routing_key = "staff.welcome", .body = employee, .message_id = "welcome-" + employee};
}

std::string add_employee(sql::Connection& database, const std::string& name,
                         const std::string& team, const std::string& address) {
  std::string id = unique_id();
  sql::Transaction transaction(database);
  database.execute("INSERT INTO welcome_staff VALUES (?, ?, ?, ?, 0)", {id, name, team, address});
  outbox::add(database, welcome_of(id));
  transaction.commit();
  say("added: " + name);
  return id;
}

std::string html_escaped(std::string_view text) {
  std::string html;
  for (const char letter : text) {
    const bool special = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    html += special ? "&#" + std::to_string(letter) + ";" : std::string(1, letter);
  }
  return html;
}

/// Replaces each {{name}} in one pass, so that a value is never read as a template.
std::string render(const std::map<std::string, std::string_view>& values) {
  std::ifstream file(example::setting("MAIL_TEMPLATE"));
  std::string page;
  if (!std::getline(file, page, '\0')) {
    throw std::runtime_error("cannot read the mail's template");
  }
  for (auto start = page.find("{{"); start != page.npos; start = page.find("{{", start)) {
    const std::size_t length = page.find("}}", start) - start;
    const std::string value = html_escaped(values.at(page.substr(start + 2, length - 2)));
    page.replace(start, length + 2, value);
    start += value.size();
  }
  return page;
}

void send_mail(const std::string& address, const std::string& html) {
  example::CurlCall call(example::setting("SMTP_URL"));
  const auto recipients = example::CurlCall::list({"<" + address + ">"});
  const auto headers =
      example::CurlCall::list({"From: office@example.org", "To: " + address, "Subject: Welcome"});
  const std::unique_ptr<curl_mime, decltype(&curl_mime_free)> mime(curl_mime_init(call.handle()),
                                                                   curl_mime_free);
  curl_mimepart* part = curl_mime_addpart(mime.get());
  curl_mime_data(part, html.data(), html.size());
  curl_mime_type(part, "text/html; charset=utf-8");
  curl_mime_encoder(part, "base64");
  call.set(CURLOPT_MAIL_FROM, "<office@example.org>");
  call.set(CURLOPT_MAIL_RCPT, recipients.get());
  call.set(CURLOPT_HTTPHEADER, headers.get());
  call.set(CURLOPT_MIMEPOST, mime.get());
  call.perform();
}

/// The mail is outside the transaction: a crash between sending and committing sends it again.
Verdict welcome(const Delivery& message, sql::Connection& database) {
  const char* query = "SELECT name, team, address FROM welcome_staff WHERE id = ?";
  const sql::Row employee = database.execute(query, {message.body}).rows.at(0);
  const std::string address(employee.text(2));
  if (address.find_first_of("\r\n<>, ") != std::string::npos) {
    say("not mailed, because the address is not one: " + std::string(employee.text(0)));
    return Verdict::reject;
  }
  send_mail(address, render({{"name", employee.text(0)}, {"team", employee.text(1)}}));
  database.execute("UPDATE welcome_staff SET mails = mails + 1 WHERE id = ?", {message.body});
  say("mailed: " + address);
  return Verdict::done;
}

}  // namespace

int main() try {
  curl_global_init(CURL_GLOBAL_DEFAULT);
  const auto database = example::open_database();
  outbox::init(*database);
  database->execute(
      "CREATE TABLE IF NOT EXISTS welcome_staff "
      "(id VARCHAR(32) PRIMARY KEY, name TEXT, team TEXT, address TEXT, mails INTEGER)");
  Connection broker(example::setting("BROKER_URL"));
  broker.declare(Queue{.name = "staff.welcome"});
  const std::jthread relay = example::start_relay();

  const Handler welcome_once = inbox::once("welcome", example::open_database, welcome);
  std::atomic<int> messages = 0;
  const Consumer mailer(broker, "staff.welcome", [&](const Delivery& message) {
    const Verdict verdict = welcome_once(message);
    messages += verdict == Verdict::done ? 1 : 0;
    return verdict;
  });

  const std::string first = add_employee(*database, "Employee Nº 1", "R&D", "one@example.org");
  add_employee(*database, "Employee <2>", "Sales", "two@example.org");
  outbox::add(*database, welcome_of(first));  // A repeat, which the inbox skips.
  example::wait_until([&] { return messages >= 3; });
} catch (const std::exception& error) {
  return example::report(error);
}
