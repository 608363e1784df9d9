#include "admin/tar.h"

#include <fmt/core.h>

#include <charconv>
#include <numeric>

#include "base/check.h"

namespace waybill::admin {
namespace {

// Where the fields of a POSIX ustar header begin.
constexpr std::size_t mode_at = 100;
constexpr std::size_t size_at = 124;
constexpr std::size_t time_at = 136;
constexpr std::size_t checksum_at = 148;
constexpr std::size_t type_at = 156;
constexpr std::size_t magic_at = 257;
constexpr std::size_t version_at = 263;

}  // namespace

std::string tar_header(const TarEntry& entry) {
  check(entry.name.size() < mode_at && entry.bytes >> 36U == 0, "a file fits a tar header");
  std::string block(tar_block_bytes, '\0');
  const auto put = [&](std::size_t at, std::string_view text) {
    block.replace(at, text.size(), text);
  };
  put(0, entry.name);
  put(mode_at, "0000600");
  put(size_at, fmt::format("{:011o}", entry.bytes));
  put(time_at, "00000000001");
  put(checksum_at, "        ");
  put(type_at, "0");
  put(magic_at, "ustar");
  put(version_at, "00");
  const auto add = [](unsigned sum, unsigned char byte) { return sum + byte; };
  put(checksum_at, fmt::format("{:06o}", std::accumulate(block.begin(), block.end(), 0U, add)));
  return block;
}

std::optional<TarEntry> read_tar_header(std::string_view block) {
  TarEntry entry{.name = std::string(block.substr(0, block.find('\0')))};
  std::from_chars(&block[size_at], &block[time_at], entry.bytes, 8);
  const bool stays_inside = !entry.name.empty() && !entry.name.starts_with('/') &&
                            entry.name.find("..") == std::string::npos;
  if (!stays_inside || entry.name.size() >= mode_at || tar_header(entry) != block) {
    return std::nullopt;
  }
  return entry;
}

}  // namespace waybill::admin
