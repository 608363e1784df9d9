#include "base/text.h"

#include <fmt/core.h>

#include <boost/locale/utf.hpp>

namespace waybill {
namespace {

namespace utf = boost::locale::utf;

/// Controls, line separators, and the marks that reverse the direction of what follows.
bool disturbs_a_line(utf::code_point point) {
  return point < ' ' || (point >= 0x7F && point <= 0x9F) || (point >= 0x2028 && point <= 0x202E) ||
         (point >= 0x2066 && point <= 0x2069);
}

std::string escape_byte(unsigned char byte) {
  switch (byte) {
    case '\n':
      return "\\n";
    case '\r':
      return "\\r";
    case '\t':
      return "\\t";
    default:
      return fmt::format("\\x{:02x}", byte);
  }
}

}  // namespace

bool is_utf8(std::string_view bytes) {
  for (const char* next = bytes.begin(); next != bytes.end();) {
    if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(next, bytes.end()))) return false;
  }
  return true;
}

std::string printable(std::string_view bytes) {
  std::string text;
  for (const char* next = bytes.begin(); next != bytes.end();) {
    const char* after = next;
    const utf::code_point point = utf::utf_traits<char>::decode(after, bytes.end());
    if (utf::is_valid_codepoint(point) && !disturbs_a_line(point)) {
      text.append(next, after);
      next = after;
    } else {
      text += escape_byte(static_cast<unsigned char>(*next++));
    }
  }
  return text;
}

std::string_view whole_characters(std::string_view text, std::size_t bytes_max) {
  constexpr int kContinuationsMax = 3;
  for (int left = kContinuationsMax; left > 0 && bytes_max > 0 && bytes_max < text.size(); --left) {
    if ((static_cast<unsigned char>(text[bytes_max]) & 0xC0U) == 0x80U) --bytes_max;
  }
  return text.substr(0, bytes_max);
}

}  // namespace waybill
