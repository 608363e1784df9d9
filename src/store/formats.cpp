// Alone in its object file, so that the tests can link a later release by replacing it.

#include "store/formats.h"

namespace waybill::store {

std::uint16_t newest_format() { return 2; }

}  // namespace waybill::store
