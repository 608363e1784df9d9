#include "cli/relay_settings.h"

namespace waybill::cli {

std::vector<Option> RelaySettings::row_options(const std::string& prefix) {
  return {{prefix + "max-tries", integer(&options.max_tries, 1), "Failures that make a row failed"},
          {prefix + "retry-after", &options.retry_after, "The wait between a row's tries"},
          {prefix + "keep-sent", &options.keep_sent, "How long a sent row stays in the table"}};
}

bool RelaySettings::has_row_options() const {
  const outbox::RelayOptions usual;
  return options.max_tries != usual.max_tries || options.retry_after != usual.retry_after ||
         options.keep_sent != usual.keep_sent;
}

sql::Source RelaySettings::database() const {
  // The time-out leaves room to replace a silent session within 10 s.
  return [url = database_url] {
    return sql::open(url, {.create = false, .timeout = std::chrono::seconds{8}});
  };
}

}  // namespace waybill::cli
