#include "base/text.h"

#include <fmt/format.h>

namespace waybill {

std::string printable(std::string_view bytes) {
  // fmt's debug form also quotes the text and escapes quotes and backslashes, which are harmless.
  const std::string quoted = fmt::format("{:?}", bytes);
  std::string text;
  for (std::size_t i = 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] == '\\' && (quoted[i + 1] == '"' || quoted[i + 1] == '\\')) {
      ++i;
    }
    text += quoted[i];
  }
  return text;
}

}  // namespace waybill
