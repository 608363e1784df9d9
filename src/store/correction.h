#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "store/bytes.h"

/// Finds one wrong byte from the way in which a CRC-32C differs from the stored one.
///
/// Over a short span only one byte can explain the difference. Over a long span several can, and
/// worse damage can look like one byte, so there a second checksum has to agree.
namespace waybill::store {

/// One wrong byte.
struct Flip {
  std::uint64_t at = 0;
  std::uint8_t bits = 0;  ///< None if nothing is wrong.

  void toggle(std::span<char> bytes) const {
    if (bits != 0) bytes[at] = static_cast<char>(bytes[at] ^ bits);
  }
};

/// CRC-32 with zlib's polynomial. Pass an earlier result to continue it.
[[nodiscard]] std::uint32_t second_checksum(std::string_view bytes, std::uint32_t so_far = 0);

/// Whether a span is short enough to be corrected without a second checksum.
constexpr bool is_short_span(std::uint64_t bytes) { return bytes <= 16U << 10U; }

/// The flip that explains `difference`, the stored checksum of `size` bytes XOR their present one,
/// and that `confirm` accepts.
[[nodiscard]] std::optional<Flip> find_flip(std::uint64_t size, std::uint32_t difference,
                                            const std::function<bool(Flip)>& confirm);

/// Makes `bytes` match their checksums, and says what it has changed. Empty, with nothing changed,
/// if more than one byte is wrong.
[[nodiscard]] std::optional<Flip> correct(std::span<char> bytes, std::uint32_t stored,
                                          std::optional<std::uint32_t> second = std::nullopt);

/// The same for bytes that end in their own checksum. `confirm` is asked with the flip undone.
[[nodiscard]] std::optional<Flip> correct_with_trailer(std::span<char> bytes,
                                                       const std::function<bool()>& confirm);

/// The same for a struct whose last field is its own checksum.
template <Stored T>
[[nodiscard]] std::optional<Flip> correct_struct(T& value) {
  static_assert(is_short_span(sizeof(T)));
  return correct_with_trailer({reinterpret_cast<char*>(&value), sizeof value}, [] { return true; });
}

/// Format 1 has no second checksums.
constexpr std::optional<std::uint32_t> second_if_any(std::uint32_t version, std::uint32_t second) {
  return version > 1 ? std::optional(second) : std::nullopt;
}

}  // namespace waybill::store
