#include "store/file_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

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

}  // namespace waybill::store
