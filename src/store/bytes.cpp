#include "store/bytes.h"

#include <isa-l/crc.h>

#include <algorithm>

#include "store/disk.h"

namespace waybill::store {

std::uint32_t checksum(std::string_view bytes, std::uint32_t so_far) {
  constexpr std::size_t kLongest = 1U << 30U;  // ISA-L takes the length as an int.
  std::uint32_t state = ~so_far;
  while (!bytes.empty()) {
    const auto size = std::min(bytes.size(), kLongest);
    auto* start = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
    state = crc32_iscsi(start, static_cast<int>(size), state);
    bytes.remove_prefix(size);
  }
  return ~state;
}

void Decoder::malformed() const { report_damage(source_, "holds a malformed record"); }

}  // namespace waybill::store
