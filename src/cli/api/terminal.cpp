#include "cli/api/terminal.h"

#include <unistd.h>

#include <array>
#include <boost/json/parse.hpp>
#include <ctime>
#include <iostream>
#include <iterator>

#include "base/files.h"
#include "base/text.h"
#include "cli/api/api.h"

namespace waybill::cli {

Progress::Progress() : on_terminal_(isatty(STDERR_FILENO) == 1) {}

Progress::~Progress() {
  if (shown_ && on_terminal_) {
    std::fputs("\r\033[K", stderr);
  }
}

bool Progress::due() const {
  return std::chrono::steady_clock::now() - last_ >= std::chrono::seconds(on_terminal_ ? 1 : 10);
}

void Progress::show(std::string_view text) {
  std::cerr << (on_terminal_ ? "\r\033[K" : "") << text << (on_terminal_ ? "" : "\n");
  shown_ = true;
  last_ = std::chrono::steady_clock::now();
}

bool agrees(std::string_view question) {
  if (isatty(STDIN_FILENO) == 0) {
    return true;
  }
  std::cerr << printable(question) << " [y/N] ";
  std::string answer;
  std::getline(std::cin, answer);
  return answer.starts_with('y') || answer.starts_with('Y');
}

std::string read_password() {
  if (isatty(STDIN_FILENO) == 1) {
    const char* typed = getpass("Password: ");  // NOLINT(concurrency-mt-unsafe): one thread
    return typed != nullptr ? typed : "";
  }
  std::string line;
  std::getline(std::cin, line);
  return std::string(without_byte_order_mark(line.substr(0, line.find('\r'))));
}

std::string read_input(const std::string& path) {
  return path == "-" ? std::string(std::istreambuf_iterator<char>(std::cin), {}) : read_file(path);
}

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
      throw Failure(exit_usage, fmt::format("'{}' is not of the form NAME=VALUE", word));
    }
    const std::string text = word.substr(equals + 1);
    json::error_code not_json;
    const json::value value = json::parse(text, not_json);
    assigned[word.substr(0, equals)] = not_json ? json::value(text) : value;
  }
  return assigned;
}

}  // namespace waybill::cli
