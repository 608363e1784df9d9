#pragma once

#include <mysql.h>

#include "library/sql/url.h"

namespace waybill::sql {

/// Applies the URL's `ssl-mode`, `ssl-ca`, `ssl-cert` and `ssl-key` to a handle that is about to
/// connect. Throws `Kind::refused` for a setting that could not take effect.
void set_up_tls(MYSQL* native, const ServerUrl& server);

}  // namespace waybill::sql
