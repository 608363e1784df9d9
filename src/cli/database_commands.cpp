#include "cli/database_commands.h"

#include <set>

#include "base/text.h"
#include "waybill/sql.h"

namespace waybill::cli {

Option db_option(std::string* url) {
  return {.name = "db",
          .binding = url,
          .help = "The database: postgresql://…, mysql://… or sqlite:PATH",
          .value_name = "URL",
          .required = true,
          .from_variable = true};
}

Option required_broker_option(std::string* urls) {
  return {.name = "broker",
          .binding = urls,
          .help = "Waybill or RabbitMQ: amqp://…, or several joined by commas",
          .value_name = "URL",
          .required = true};
}

int explain_missing_table(std::string_view remedy, const std::function<int()>& action) {
  try {
    return action();
  } catch (const sql::Error& error) {
    if (error.kind() != sql::Error::Kind::missing_table) {
      throw;
    }
    return fail("{}; {}", error.what(), remedy);
  }
}

std::string as_utf8(const std::string& text) { return is_utf8(text) ? text : printable(text); }

int expect_all(const std::vector<std::string>& ids, std::int64_t count,
               std::string_view complaint) {
  const std::int64_t named = std::ssize(std::set(ids.begin(), ids.end()));
  return count < named ? fail("{} of {} ids: {}", named - count, named, complaint) : kExitOk;
}

}  // namespace waybill::cli
