#pragma once

#include <mysql.h>

#include "waybill/sql.h"

/// Which of MySQL's and MariaDB's errors are passing faults, and which are mistakes. Each call is
/// about the handle's latest error.
namespace waybill::sql {

[[nodiscard]] bool connection_lost(MYSQL* native);
[[nodiscard]] Error statement_error(MYSQL* native);
[[nodiscard]] Error login_error(MYSQL* native);

}  // namespace waybill::sql
