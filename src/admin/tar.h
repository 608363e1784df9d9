#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

/// The part of the tar format that a backup needs: regular files with short relative names. Each is
/// a header block, its bytes and padding; two blocks of zeros end the archive.
namespace waybill::admin {

inline constexpr std::size_t kTarBlockBytes = 512;
inline constexpr std::size_t kTarEndBytes = 2 * kTarBlockBytes;

struct TarEntry {
  std::string name;
  std::uint64_t bytes = 0;

  bool operator==(const TarEntry&) const = default;
};

[[nodiscard]] constexpr std::size_t tar_padding(std::uint64_t file_bytes) {
  return (kTarBlockBytes - file_bytes % kTarBlockBytes) % kTarBlockBytes;
}

/// Requires a name of under 100 bytes, and a file of under 64 GiB.
[[nodiscard]] std::string tar_header(const TarEntry& entry);

/// Empty unless `tar_header` made the block, with a name that stays inside its directory.
[[nodiscard]] std::optional<TarEntry> read_tar_header(std::string_view block);

[[nodiscard]] inline bool is_tar_end(std::string_view block) {
  return block.find_first_not_of('\0') == std::string_view::npos;
}

}  // namespace waybill::admin
