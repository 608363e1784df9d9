#pragma once

#include <stdexcept>
#include <string>

namespace waybill {

/// A broker could not be reached, or refused something. The text never holds a password.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& what, int code = 0) : std::runtime_error(what), code_(code) {}

  /// The broker's reply code, such as 403 for a bad login. Zero if no broker answered, in which
  /// case trying again later may help.
  [[nodiscard]] int code() const { return code_; }

 private:
  int code_;
};

}  // namespace waybill
