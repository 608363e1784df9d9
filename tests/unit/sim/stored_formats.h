#pragma once

#include <string>

#include "sim/sim_disk.h"

namespace waybill::sim {

/// The data directory in tests/formats that was written in that version of the storage format.
[[nodiscard]] SimDisk::Contents stored_format(int version);

}  // namespace waybill::sim
