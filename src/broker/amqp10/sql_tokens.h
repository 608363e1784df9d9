#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/parsed.h"

namespace waybill::broker {

struct SqlToken {
  enum class Kind : std::uint8_t {
    word,  ///< A keyword or an operator.
    whole_number,
    real_number,
    string,
    binary,
    name,   ///< Of an application property.
    field,  ///< With its section, such as `properties.subject`.
  };

  Kind kind = Kind::word;
  std::string text;  ///< Without quotes and escapes.

  static constexpr std::size_t kCharactersMax = 4096;
  static constexpr std::size_t kCountMax = 200;

  [[nodiscard]] static Parsed<std::vector<SqlToken>> split(std::string_view expression);
};

/// The first character of UTF-8 text that is not empty.
[[nodiscard]] inline std::string_view first_character(std::string_view text) {
  std::size_t size = 1;
  while (size < std::min<std::size_t>(text.size(), 4) && (text[size] & 0xC0) == 0x80) ++size;
  return text.substr(0, size);
}

[[nodiscard]] bool has_control_character(std::string_view text);

}  // namespace waybill::broker
