#include "base/check.h"
#include "broker/timers/recurrence.h"

/// A cron expression, and after a line break perhaps a zone.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace waybill;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const std::size_t end = text.find('\n');
  const auto recurrence = broker::Recurrence::parse(
      text.substr(0, end), end == std::string_view::npos ? "Europe/Berlin" : text.substr(end + 1));
  if (!recurrence) {
    check(recurrence.error().text.starts_with("invalid header 'x-schedule-"), "a header is named");
    return 0;
  }
  // Just before the clocks go back in Berlin.
  const WallTime start =
      std::chrono::sys_days(std::chrono::year(2030) / 10 / 27) + std::chrono::minutes(59);
  const WallTime first = recurrence->next_after(start);
  const WallTime second = recurrence->next_after(first);
  check(start < first && first < second, "each run is later than the one before");
  check(recurrence->last_through(first, second) == second &&
            recurrence->last_through(first, second - Duration(1)) == first,
        "no run lies between two that follow each other");
  return 0;
}
