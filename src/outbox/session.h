#pragma once

#include <memory>

#include "waybill/sql.h"

namespace waybill::outbox {

/// Opens a connection whose statements run under the settings that a relay needs, none of which
/// reaches another client of a pooler. Throws `Kind::refused` for a server setting under which a
/// relay cannot work.
[[nodiscard]] std::unique_ptr<sql::Connection> open_session(const sql::Source& database);

}  // namespace waybill::outbox
