#pragma once

#include <vector>

#include "store/id_set.h"
#include "store/run.h"

/// Sorts rows on their way to a run. They are left as they are, since another thread reads them.
namespace waybill::store {

/// Requires at least one row, and that all are of one list.
void add_by_rank(RunWriter& out, const std::vector<Row>& rows);

/// For keys. It leaves out those whose messages are gone, as most of a busy queue's are by then.
/// Requires at least one row.
void add_by_hash(RunWriter& out, const std::vector<Row>& rows, const Liveness& live);

}  // namespace waybill::store
