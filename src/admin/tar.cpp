#include "admin/tar.h"

#include <fmt/core.h>

#include <charconv>
#include <numeric>

#include "base/check.h"

namespace waybill::admin {
namespace {

// Where the fields of a POSIX ustar header begin.
constexpr std::size_t kModeAt = 100;
constexpr std::size_t kSizeAt = 124;
constexpr std::size_t kTimeAt = 136;
constexpr std::size_t kChecksumAt = 148;
constexpr std::size_t kTypeAt = 156;
constexpr std::size_t kMagicAt = 257;
constexpr std::size_t kVersionAt = 263;

}  // namespace

std::string tar_header(const TarEntry& entry) {
  check(entry.name.size() < kModeAt && entry.bytes >> 36U == 0, "a file fits a tar header");
  std::string block(kTarBlockBytes, '\0');
  const auto put = [&](std::size_t at, std::string_view text) {
    block.replace(at, text.size(), text);
  };
  put(0, entry.name);
  put(kModeAt, "0000600");
  put(kSizeAt, fmt::format("{:011o}", entry.bytes));
  put(kTimeAt, "00000000001");
  put(kChecksumAt, "        ");
  put(kTypeAt, "0");
  put(kMagicAt, "ustar");
  put(kVersionAt, "00");
  const auto add = [](unsigned sum, unsigned char byte) { return sum + byte; };
  put(kChecksumAt, fmt::format("{:06o}", std::accumulate(block.begin(), block.end(), 0U, add)));
  return block;
}

std::optional<TarEntry> read_tar_header(std::string_view block) {
  TarEntry entry{.name = std::string(block.substr(0, block.find('\0')))};
  std::from_chars(&block[kSizeAt], &block[kTimeAt], entry.bytes, 8);
  const bool stays_inside = !entry.name.empty() && !entry.name.starts_with('/') &&
                            entry.name.find("..") == std::string::npos;
  if (!stays_inside || entry.name.size() >= kModeAt || tar_header(entry) != block) {
    return std::nullopt;
  }
  return entry;
}

}  // namespace waybill::admin
