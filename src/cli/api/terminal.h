#pragma once

#include <boost/json/object.hpp>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace waybill::cli {

/// Tells on standard error how long work is going: every second on a terminal, in place, and
/// otherwise a line every ten seconds. Quick work prints nothing.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  [[nodiscard]] bool due() const;
  void show(std::string_view text);

 private:
  bool on_terminal_;
  bool shown_ = false;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

/// Asks a person at a terminal. Anything else, such as a script, agrees.
[[nodiscard]] bool agrees(std::string_view question);

/// One line of standard input, not echoed on a terminal.
[[nodiscard]] std::string read_password();

/// The whole of a file, or of standard input for "-".
[[nodiscard]] std::string read_input(const std::string& path);

/// Epoch milliseconds as "2027-01-31 09:30:00.250Z".
[[nodiscard]] std::string format_time(const boost::json::value& epoch_ms);

/// Reads NAME=VALUE words. A value that is JSON, such as 5, true or "5", keeps its type; any other
/// is text.
[[nodiscard]] boost::json::object parse_assignments(const std::vector<std::string>& words);

}  // namespace waybill::cli
