#include "cli/api/values.h"

#include <array>
#include <boost/json/parse.hpp>
#include <cstdint>
#include <ctime>

#include "cli/api/api.h"

namespace waybill::cli {

std::string format_time(const json::value& epoch_ms) {
  const auto ms = epoch_ms.to_number<std::int64_t>();
  const std::time_t seconds = ms / 1000;
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%F %T", gmtime_r(&seconds, &parts));
  return fmt::format("{}.{:03}Z", text.data(), ms % 1000);
}

json::object parse_assignments(const std::vector<std::string>& words) {
  json::object assigned;
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos) {
      throw Failure(kExitUsage, fmt::format("'{}' is not of the form NAME=VALUE", word));
    }
    const std::string text = word.substr(equals + 1);
    json::error_code not_json;
    const json::value value = json::parse(text, not_json);
    assigned[word.substr(0, equals)] = not_json ? json::value(text) : value;
  }
  return assigned;
}

}  // namespace waybill::cli
