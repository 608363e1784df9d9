#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/buffer.h"
#include "store/types.h"

/// A page of rows as it is stored. Neighbours differ little, so each field is kept as its distance
/// from the page's lowest, in as few bytes as the farthest needs.
namespace waybill::store {

/// How much a `PackedPage` may read past the end of a page.
inline constexpr std::size_t kPackedSlack = 8;

void pack_rows(std::span<const Row> rows, Buffer& out);

/// A view of what `pack_rows` has written.
class PackedPage {
 public:
  static constexpr std::size_t kFields = sizeof(Row) / sizeof(std::uint64_t);
  using Fields = std::array<std::uint64_t, kFields>;
  using Widths = std::array<std::uint8_t, kFields>;

  /// Empty if the page does not hold exactly that many rows. `version` is that of its run.
  [[nodiscard]] static std::optional<PackedPage> of(std::string_view page, std::uint16_t version,
                                                    std::size_t rows);

  [[nodiscard]] std::size_t size() const { return rows_; }
  /// Fills `rows`, starting with the row of number `first`.
  void unpack(std::span<Row> rows, std::size_t first = 0) const;
  [[nodiscard]] Row operator[](std::size_t number) const;

 private:
  Fields lowest_{};
  Widths widths_{};
  const char* columns_ = nullptr;
  std::size_t rows_ = 0;
};

}  // namespace waybill::store
