#include "library/sql/drivers/postgresql_errors.h"

#include <algorithm>
#include <array>
#include <string>

namespace waybill::sql {
namespace {

/// The starts of the SQLSTATEs that are no fault of the statement.
constexpr std::array kPassingStates{
    "08",     // The connection failed.
    "25006",  // A standby, or a read-only database.
    "40",     // A deadlock or a serialization failure.
    "53",     // No disk, memory or connection to spare.
    "55006",  // The object is in use.
    "57",     // A shutdown, or an operator stepped in.
    "58",     // The server's own I/O failed.
    "72",     // The snapshot is too old.
};

/// Those among them that the same statement would meet every time.
constexpr std::array kLastingStates{
    "08P01",  // The wrong number of parameters.
    "40002",  // A constraint.
    "53400",  // A limit such as temp_file_limit.
};

/// What a login's error holds if trying again cannot help. Anything else, such as a full or
/// starting server, or a list of hosts with no primary among them, is an outage.
constexpr std::array kLoginMistakes{
    // The server's SQLSTATEs: the user, the database, the right to connect, and bad `options`.
    ":  28", ":  3D", ":  42", ":  22", ":  55P02",
    // libpq's own findings have none.
    "no password supplied", "certificate", "private key", "does not support SSL", "channel binding",
    "invalid port number", "invalid integer value",
    // PgBouncer has one for everything.
    "authentication failed", "no such database", "no such user", "login rejected", "SSL required",
    "unsupported startup parameter"};

std::string_view field(const PGresult* reply, int name) {
  const char* value = PQresultErrorField(reply, name);
  return value == nullptr ? "" : value;
}

bool holds(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

/// Verbose errors say where in the server's source they arose.
std::string without_locations(std::string text) {
  for (std::size_t at = 0; (at = text.find("\nLOCATION:")) != text.npos;) {
    text.erase(at, text.find('\n', at + 1) - at);
  }
  return text;
}

}  // namespace

bool ends_session(const PGresult* reply) {
  // The server says FATAL or PANIC. libpq and PgBouncer, which speak of the connection, say
  // nothing.
  return field(reply, PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR";
}

Error statement_error(const PGresult* reply) {
  const std::string_view state = field(reply, PG_DIAG_SQLSTATE);
  const std::string text =
      "PostgreSQL: " + std::string(state.empty() ? PQresultErrorMessage(reply)
                                                 : field(reply, PG_DIAG_MESSAGE_PRIMARY));
  // An operator's cancel has the same state as statement_timeout. 25P04 is transaction_timeout.
  if ((state == "57014" && !holds(text, "user request")) || state == "25P04") {
    return {Error::Timeout::statement, text};
  }
  if (state == "55P03") {
    return {Error::Timeout::lock, text};
  }
  if (state == "42P01") {
    return {Error::Kind::missing_table, text};
  }
  if (ends_session(reply) && holds(text, "statement pooling mode")) {
    return {Error::Kind::refused, text};
  }
  const auto begins = [&](const char* start) { return state.starts_with(start); };
  const bool passing = ends_session(reply) || (std::ranges::any_of(kPassingStates, begins) &&
                                               std::ranges::none_of(kLastingStates, begins));
  return {passing ? Error::Kind::unavailable : Error::Kind::statement, text};
}

void retry_login(PGconn* native) {
  const std::string first = PQerrorMessage(native);
  PQsetErrorVerbosity(native, PQERRORS_VERBOSE);
  PQreset(native);
  if (PQstatus(native) == CONNECTION_OK) {
    return;
  }
  const std::string text = without_locations(PQerrorMessage(native));
  if (text.empty()) {  // With a bad parameter, libpq does not try.
    throw Error(Error::Kind::refused, "PostgreSQL: " + first);
  }
  const bool mistake =
      std::ranges::any_of(kLoginMistakes, [&](const char* part) { return holds(text, part); });
  throw Error(mistake ? Error::Kind::refused : Error::Kind::unavailable, "PostgreSQL: " + text);
}

}  // namespace waybill::sql
