#include <algorithm>

#include "base/check.h"
#include "base/host_port.h"
#include "base/text.h"
#include "base/units.h"

/// Durations, and the other small parsers that settings and arguments pass through.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace waybill;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  if (const auto duration = parse_duration(text)) {
    check(duration->count() >= 0, "a duration is not negative");
    check(parse_duration(format_duration(*duration)) == duration, "a duration reads back");
  }
  if (const auto bytes = parse_bytes(text)) {
    check(*bytes >> 63U == 0 && !format_bytes(*bytes).empty(), "a size fits in 63 bits");
  }
  if (const auto address = parse_host_port(text)) {
    check(parse_host_port(to_string(*address)) == address, "an address reads back");
  }
  check(std::ranges::none_of(printable(text), [](unsigned char c) { return c < ' ' || c == 0x7F; }),
        "printable text has no control characters");
  return 0;
}
