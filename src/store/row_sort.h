#pragma once

#include <vector>

#include "store/run.h"

/// Sorts rows on their way to a run. They are left as they are, since another thread reads them.
namespace waybill::store {

/// Requires at least one row, and that all are of one list.
void add_by_rank(RunWriter& out, const std::vector<Row>& rows);

/// Requires at least one row.
void add_by_hash(RunWriter& out, const std::vector<Row>& rows);

}  // namespace waybill::store
