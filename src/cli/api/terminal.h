#pragma once

#include <chrono>
#include <string>
#include <string_view>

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

}  // namespace waybill::cli
