#pragma once

#include <stop_token>
#include <string_view>

#include "waybill/publisher.h"
#include "waybill/sql.h"

namespace waybill::checks {

/// Records receipts and answers checks until `stop`. Any number may run. It waits out every
/// outage, and throws only for a wrong URL or login.
void run_checker(const sql::Source& database, std::string_view broker_urls, int max_resends,
                 const std::stop_token& stop);

/// Asks again for each `retrying` message, with a fresh count, until `stop`. Throws `Error` if the
/// broker does not take a check, and `sql::Error`.
void restart_retrying(sql::Connection& database, Publisher& publisher,
                      const std::stop_token& stop = {});

}  // namespace waybill::checks
