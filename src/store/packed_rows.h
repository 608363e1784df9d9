#pragma once

#include <span>
#include <string_view>

#include "base/buffer.h"
#include "store/types.h"

/// A page of rows as it is stored. Neighbours differ little, so each field is kept as its distance
/// from the page's lowest, in as few bytes as the farthest needs.
namespace waybill::store {

/// How much `unpack_rows` may read past the end of a page.
inline constexpr std::size_t kPackedSlack = 8;

void pack_rows(std::span<const Row> rows, Buffer& out);

/// False if the page does not hold exactly that many rows. `version` is that of its run.
[[nodiscard]] bool unpack_rows(std::string_view page, std::uint16_t version, std::span<Row> rows);

}  // namespace waybill::store
