#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/host_port.h"
#include "base/parsed.h"
#include "base/units.h"

namespace waybill::cli {

[[nodiscard]] Parsed<std::int64_t> parse_integer(std::string_view text, std::int64_t least,
                                                 std::int64_t most);

/// Ties an option to the variable that receives it. The variable's first value is the default.
///
/// A pointer converts by itself: `&options.data`. An integer, size, choice or limit is named:
/// `integer(&options.tries, 1)`, `byte_size(&options.memory_max)`.
struct Binding {
  enum class Kind { value, list, flag };

  Binding(std::string* text);
  /// Tells an option that is not given from one that is given as "".
  Binding(std::optional<std::string>* text);
  /// The option may be repeated. In a variable, commas separate the items.
  Binding(std::vector<std::string>* list);
  /// `--NAME` or `--NAME=false`.
  Binding(bool* flag);
  Binding(std::chrono::milliseconds* duration);
  Binding(HostPort* address);
  /// Stays empty unless the option is given.
  Binding(std::optional<HostPort>* address);

  /// For any other type. `parse` turns a `std::string_view` into a `Parsed<T>`.
  template <typename T, typename Parse>
  Binding(T* target, std::string type, std::string default_as_text, Parse parse)
      : type_name(std::move(type)),
        default_text(std::move(default_as_text)),
        assign([target, parse](const std::vector<std::string>& values) -> Parsed<void> {
          auto value = parse(values.back());
          if (!value) {
            return tl::unexpected(std::move(value.error()));
          }
          *target = static_cast<T>(std::move(*value));
          return {};
        }) {}

  Kind kind = Kind::value;
  std::string type_name;
  std::string default_text;
  bool default_is_local = false;  ///< It depends on the machine, so generated files leave it out.
  /// Takes all the values of one source; only a list may be given none.
  std::function<Parsed<void>(const std::vector<std::string>&)> assign;
};

template <std::integral T>
inline constexpr auto kLargestSetting = static_cast<std::int64_t>(std::min<std::uint64_t>(
    std::numeric_limits<T>::max(), std::numeric_limits<std::int64_t>::max()));

template <std::integral T>
Binding integer(T* target, std::int64_t least = 0, std::int64_t most = kLargestSetting<T>) {
  return {target, "N", std::to_string(*target),
          [=](std::string_view text) { return parse_integer(text, least, most); }};
}

[[nodiscard]] Parsed<std::uint64_t> parse_bytes_within(std::string_view text, std::uint64_t least,
                                                       std::uint64_t most);

template <std::integral T>
Binding byte_size(T* target, std::uint64_t least = 0, std::uint64_t most = kLargestSetting<T>) {
  return {target, "SIZE", format_bytes(static_cast<std::uint64_t>(*target)),
          [=](std::string_view text) { return parse_bytes_within(text, least, most); }};
}

/// A duration that may not be shorter than `least`.
Binding duration(std::chrono::milliseconds* target, std::chrono::milliseconds least);

/// One of a few words, in any case.
Binding choice(std::string* target, std::vector<std::string> words);

}  // namespace waybill::cli
