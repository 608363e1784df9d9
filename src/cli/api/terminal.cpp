#include "cli/api/terminal.h"

#include <unistd.h>

#include <cstdio>
#include <iostream>

#include "base/files.h"
#include "base/text.h"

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
  return path == "-" ? read_standard_input() : read_file(path);
}

}  // namespace waybill::cli
