#include "admin/encoding.h"

#include <boost/beast/core/detail/base64.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "base/text.h"

namespace waybill::admin {

namespace base64 = boost::beast::detail::base64;

std::string as_text(std::string_view bytes) {
  return is_utf8(bytes) ? std::string(bytes) : printable(bytes);
}

std::string to_base64(std::string_view bytes) {
  std::string text(base64::encoded_size(bytes.size()), '\0');
  base64::encode(text.data(), bytes.data(), bytes.size());
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string digits(text);
  std::erase_if(digits, [](char c) { return c == '\n' || c == '\r'; });
  digits.erase(digits.find_last_not_of('=') + 1);
  std::string bytes(digits.size(), '\0');
  const auto [written, read] = base64::decode(bytes.data(), digits.data(), digits.size());
  if (read != digits.size() || read % 4 == 1) {
    return std::nullopt;
  }
  bytes.resize(written);
  return bytes;
}

std::string percent_encoded(std::string_view bytes) {
  return boost::urls::encode(bytes, boost::urls::unreserved_chars);
}

}  // namespace waybill::admin
