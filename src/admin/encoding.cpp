#include "admin/encoding.h"

#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "base/text.h"

namespace waybill::admin {

std::string as_text(std::string_view bytes) {
  return is_utf8(bytes) ? std::string(bytes) : printable(bytes);
}

std::string percent_encoded(std::string_view bytes) {
  return boost::urls::encode(bytes, boost::urls::unreserved_chars);
}

}  // namespace waybill::admin
