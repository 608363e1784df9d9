#include "store/correction.h"

#include <isa-l/crc.h>

#include <array>

namespace waybill::store {
namespace {

constexpr std::uint32_t kCrcPolynomial = 0x82f63b78;

/// The CRC-32C of any bytes that end in their own.
constexpr std::uint32_t kCrcResidue = 0x48674bc7;

/// Runs a CRC backwards over one byte, for each value of its top byte.
constexpr std::array<std::uint32_t, 256> kCrcStepsBack = [] {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t top = 0; top < table.size(); ++top) {
    std::uint32_t state = top << 24U;
    for (int bit = 0; bit < 8; ++bit) {
      state = (state >> 31U) != 0 ? ((state ^ kCrcPolynomial) << 1U) | 1U : state << 1U;
    }
    table[top] = state;
  }
  return table;
}();

std::optional<Flip> correct_if(std::span<char> bytes, std::uint32_t stored,
                               const std::function<bool()>& confirm) {
  return find_flip(bytes.size(), checksum(view_of(bytes)) ^ stored, [&](Flip flip) {
    flip.toggle(bytes);
    if (confirm()) return true;
    flip.toggle(bytes);
    return false;
  });
}

}  // namespace

std::uint32_t second_checksum(std::string_view bytes, std::uint32_t so_far) {
  return crc32_gzip_refl(so_far, reinterpret_cast<const unsigned char*>(bytes.data()),
                         bytes.size());
}

std::optional<Flip> find_flip(std::uint64_t size, std::uint32_t difference,
                              const std::function<bool(Flip)>& confirm) {
  if (difference == 0) return Flip{};
  // A CRC is linear, so the difference is the CRC of the wrong bits alone. Run back to their byte,
  // it shrinks to just those bits.
  for (auto at = size; at-- > 0;) {
    difference = (difference << 8U) ^ kCrcStepsBack[difference >> 24U];
    const Flip flip{at, static_cast<std::uint8_t>(difference)};
    if (difference == flip.bits && confirm(flip)) return flip;
  }
  return std::nullopt;
}

std::optional<Flip> correct(std::span<char> bytes, std::uint32_t stored,
                            std::optional<std::uint32_t> second) {
  return correct_if(bytes, stored, [&] {
    return second ? second_checksum(view_of(bytes)) == *second : is_short_span(bytes.size());
  });
}

std::optional<Flip> correct_with_trailer(std::span<char> bytes,
                                         const std::function<bool()>& confirm) {
  return correct_if(bytes, kCrcResidue, confirm);
}

}  // namespace waybill::store
