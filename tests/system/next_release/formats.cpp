// Takes the place of src/store/formats.cpp. The next format differs only in its number.

#include "store/formats.h"

namespace waybill::store {

std::uint16_t newest_format() { return kFormatVersion + 1; }

}  // namespace waybill::store
