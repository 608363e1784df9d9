#include "store/packed_rows.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

#include "store/bytes.h"

namespace waybill::store {
namespace {

std::uint64_t field_of(const Row& row, std::size_t field) {
  return load<std::uint64_t>(bytes_of(row).data() + (field * sizeof(std::uint64_t)));
}

std::size_t packed_row_bytes(const PackedPage::Widths& widths) {
  return std::reduce(widths.begin(), widths.end(), std::size_t{0});
}

}  // namespace

void pack_rows(std::span<const Row> rows, Buffer& out) {
  PackedPage::Fields lowest;
  PackedPage::Widths widths;
  for (std::size_t field = 0; field < widths.size(); ++field) {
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
  for (std::size_t field = 0; field < widths.size(); ++field) {
    const std::size_t width = widths[field];
    const std::uint64_t low = lowest[field];
    if (width == 0) continue;
    // Each is written whole, and the next overwrites its zeros.
    for (const Row& row : rows) put(std::exchange(next, next + width), field_of(row, field) - low);
  }
  out.commit(bytes);
}

std::optional<PackedPage> PackedPage::of(std::string_view page, std::uint16_t version,
                                         std::size_t rows) {
  // Format 1 lacks the last field, which then reads as 0.
  const std::size_t stored = version == 1 ? kFields - 1 : kFields;
  const std::size_t head_bytes = stored * (sizeof(std::uint64_t) + 1);
  if (rows == 0 || page.size() < head_bytes) return std::nullopt;
  PackedPage packed;
  std::memcpy(packed.lowest_.data(), page.data(), head_bytes - stored);
  std::memcpy(packed.widths_.data(), page.data() + head_bytes - stored, stored);
  if (std::ranges::max(packed.widths_) > sizeof(std::uint64_t) ||
      page.size() != head_bytes + (rows * packed_row_bytes(packed.widths_))) {
    return std::nullopt;
  }
  packed.columns_ = page.data() + head_bytes;
  packed.rows_ = rows;
  return packed;
}

void PackedPage::unpack(std::span<Row> rows, std::size_t first) const {
  const char* column = columns_;
#pragma GCC unroll 7
  for (std::size_t field = 0; field < kFields; ++field) {
    const std::size_t width = widths_[field];
    const std::uint64_t low = lowest_[field];
    const std::uint64_t mask = width == 0 ? 0 : ~0ULL >> (64 - (8 * width));
    const char* next = std::exchange(column, column + (rows_ * width)) + (first * width);
    for (Row& row : rows) {
      put(reinterpret_cast<char*>(&row) + (field * sizeof low),
          low + (load<std::uint64_t>(std::exchange(next, next + width)) & mask));
    }
  }
}

[[gnu::flatten]] Row PackedPage::operator[](std::size_t number) const {
  Row row;
  unpack({&row, 1}, number);
  return row;
}

}  // namespace waybill::store
