#pragma once

#include <span>
#include <string>

#include "waybill/sql.h"

namespace waybill::sql {

/// Runs statements such as CREATE … IF NOT EXISTS, safely beside another process that does the
/// same. A table or index that exists costs no lock and needs no right. If a table that must change
/// is in use, it tries for up to a minute.
void create_schema(Connection& connection, std::span<const std::string> statements);

}  // namespace waybill::sql
