#include "store/packed_rows.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

#include "store/bytes.h"

namespace waybill::store {
namespace {

constexpr std::size_t kFields = sizeof(Row) / sizeof(std::uint64_t);

using Fields = std::array<std::uint64_t, kFields>;
using Widths = std::array<std::uint8_t, kFields>;

std::uint64_t field_of(const Row& row, std::size_t field) {
  return load<std::uint64_t>(bytes_of(row).data() + (field * sizeof(std::uint64_t)));
}

std::size_t packed_row_bytes(const Widths& widths) {
  return std::reduce(widths.begin(), widths.end(), std::size_t{0});
}

}  // namespace

void pack_rows(std::span<const Row> rows, Buffer& out) {
  Fields lowest;
  Widths widths;
  for (std::size_t field = 0; field < kFields; ++field) {
    std::uint64_t low = ~0ULL;
    std::uint64_t high = 0;
    for (const Row& row : rows) {
      low = std::min(low, field_of(row, field));
      high = std::max(high, field_of(row, field));
    }
    lowest[field] = low;
    widths[field] = static_cast<std::uint8_t>((std::bit_width(high - low) + 7) / 8);
  }
  const auto bytes = sizeof lowest + sizeof widths + (rows.size() * packed_row_bytes(widths));
  char* next = put(put(out.reserve(bytes + kPackedSlack), lowest), widths);
  for (std::size_t field = 0; field < kFields; ++field) {
    const std::size_t width = widths[field];
    const std::uint64_t low = lowest[field];
    if (width == 0) continue;
    // Each is written whole, and the next overwrites its zeros.
    for (const Row& row : rows) put(std::exchange(next, next + width), field_of(row, field) - low);
  }
  out.commit(bytes);
}

bool unpack_rows(std::string_view page, std::uint16_t version, std::span<Row> rows) {
  // Format 1 lacks the last field, which then reads as 0.
  const std::size_t stored = version == 1 ? kFields - 1 : kFields;
  const std::size_t head_bytes = stored * (sizeof(std::uint64_t) + 1);
  if (page.size() < head_bytes) return false;
  Fields lowest{};
  Widths widths{};
  std::memcpy(lowest.data(), page.data(), head_bytes - stored);
  std::memcpy(widths.data(), page.data() + head_bytes - stored, stored);
  if (std::ranges::max(widths) > sizeof(std::uint64_t) ||
      page.size() != head_bytes + (rows.size() * packed_row_bytes(widths))) {
    return false;
  }
  const char* next = page.data() + head_bytes;
  for (std::size_t field = 0; field < kFields; ++field) {
    const std::size_t width = widths[field];
    const std::uint64_t low = lowest[field];
    const std::uint64_t mask = width == 0 ? 0 : ~0ULL >> (64 - (8 * width));
    for (Row& row : rows) {
      put(reinterpret_cast<char*>(&row) + (field * sizeof low),
          low + (load<std::uint64_t>(std::exchange(next, next + width)) & mask));
    }
  }
  return true;
}

}  // namespace waybill::store
