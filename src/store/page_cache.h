#pragma once

#include <cstddef>
#include <cstdint>

namespace waybill::store {

/// How many of these bytes of an open file, from the first on, are in the page cache. It reads
/// none of them, and counts whole pages, so it may count past the end of the file.
[[nodiscard]] std::size_t cached_bytes(int fd, std::uint64_t position, std::size_t bytes);

}  // namespace waybill::store
