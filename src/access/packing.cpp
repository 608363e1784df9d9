#include "access/packing.h"

#include <fmt/core.h>

#include <charconv>

#include "base/check.h"

namespace waybill::access {

std::string pack(const Fields& fields) {
  std::string bytes;
  for (const std::string_view field : fields) {
    bytes += fmt::format("{}:{}", field.size(), field);
  }
  return bytes;
}

std::vector<std::string> unpack(std::string_view bytes) {
  std::vector<std::string> fields;
  while (!bytes.empty()) {
    std::size_t size = 0;
    std::from_chars(bytes.begin(), bytes.end(), size);
    const std::size_t start = bytes.find(':') + 1;
    check(start > 0 && size <= bytes.size() - start, "a stored user is well formed");
    fields.emplace_back(bytes.substr(start, size));
    bytes.remove_prefix(start + size);
  }
  return fields;
}

}  // namespace waybill::access
