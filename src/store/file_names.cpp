#include "store/file_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <tuple>

namespace waybill::store {
namespace {

constexpr std::array<std::string_view, 6> kExtensions = {"checkpoint", "log",     "pack",
                                                         "run",        "scratch", "partial"};

}  // namespace

std::string FileName::text() const {
  const auto extension = kExtensions.at(static_cast<std::size_t>(kind));
  if (last == 0) return fmt::format("{:010}.{}", first, extension);
  return fmt::format("{:010}-{:010}.{}", first, last, extension);
}

std::optional<FileName> FileName::parse(std::string_view text) {
  const auto* extension = std::ranges::find(kExtensions, text.substr(text.find('.') + 1));
  if (extension == kExtensions.end()) return std::nullopt;
  FileName name{static_cast<FileKind>(extension - kExtensions.begin())};
  const char* end = text.data() + text.size();
  const char* next = std::from_chars(text.data(), end, name.first).ptr;
  if (next != end && *next == '-') std::from_chars(next + 1, end, name.last);
  return name.text() == text ? std::optional(name) : std::nullopt;
}

std::vector<std::uint64_t> newest_checkpoints(const std::vector<FileName>& names) {
  std::vector<std::uint64_t> numbers;
  for (const FileName& name : names) {
    if (name.kind == FileKind::checkpoint) numbers.push_back(name.first);
  }
  std::ranges::sort(numbers, std::greater());
  numbers.resize(std::min<std::size_t>(numbers.size(), 2));
  return numbers;
}

std::vector<FileName> choose_body_files(std::vector<FileName> names) {
  std::ranges::sort(names, [](const FileName& left, const FileName& right) {
    return std::tie(left.first, right.last) < std::tie(right.first, left.last);
  });
  std::vector<FileName> chosen;
  for (const FileName& name : names) {
    if (name.kind != FileKind::pack && name.kind != FileKind::log) continue;
    if (chosen.empty() || name.first > chosen.back().last) chosen.push_back(name);
  }
  return chosen;
}

}  // namespace waybill::store
