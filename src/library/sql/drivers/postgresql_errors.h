#pragma once

#include <libpq-fe.h>

#include "waybill/sql.h"

/// Which of PostgreSQL's errors are passing faults, and which are mistakes.
namespace waybill::sql {

/// Whether the session is over after this failed reply, so that nothing more is to be read.
[[nodiscard]] bool ends_session(const PGresult* reply);

[[nodiscard]] Error statement_error(const PGresult* reply);

/// Repeats a failed login in a way that shows its SQLSTATE, and throws unless it succeeds.
void retry_login(PGconn* native);

}  // namespace waybill::sql
