#pragma once

#include <fmt/core.h>

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "cli/framework/binding.h"

/// A command describes itself with these structs, and shares its variables with `run`:
///
///     Command greet_command() {
///       auto name = std::make_shared<std::string>("world");
///       return {.name = "greet",
///               .summary = "Say hello",
///               .options = {{"name", name.get(), "Whom to greet"}},
///               .run = [name] { return greet(*name); }};
///     }
namespace waybill::cli {

inline constexpr int kExitOk = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitUsage = 2;
// Only from the commands that look at, or act on, a running broker.
inline constexpr int kExitNotFound = 3;
inline constexpr int kExitRefused = 4;
inline constexpr int kExitUnreachable = 5;

/// Ends a command with one line of error and an exit status.
class Failure : public std::runtime_error {
 public:
  Failure(int status, const std::string& message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

struct Option {
  std::string name;  ///< Without the leading dashes.
  Binding binding;
  std::string help;
  std::string value_name;  ///< In the help, in place of the type's name: "DIR", "URL".
  bool required = false;
  bool from_variable = false;  ///< Also read from WAYBILL_NAME, as every setting is.
};

struct Command {
  std::string name;
  std::string summary;
  std::string details;  ///< Further paragraphs for the command's own help.
  std::vector<std::string> examples;
  std::vector<Option> positionals;
  std::vector<Option> options;
  /// Makes the options settings: a flag --NAME, else a variable WAYBILL_NAME, else the key NAME in
  /// the TOML file that --config names. It also adds --log-level and --log-format.
  bool has_settings = false;
  std::vector<Command> subcommands;
  /// Returns the exit status. An exception becomes one line of error and, unless it is a
  /// `Failure`, `kExitFailed`.
  std::function<int()> run;
};

/// Parses the arguments, fills the chosen command's variables and runs it.
int run_command_line(const Command& root, int argc, const char* const* argv);

/// Writes "waybill: MESSAGE" to standard error, as one line whatever the message holds.
void print_error(std::string_view message);

/// `return fail("no queue '{}'", name);`
template <typename... Args>
[[nodiscard]] int fail(fmt::format_string<Args...> format, Args&&... args) {
  print_error(fmt::vformat(format, fmt::make_format_args(args...)));
  return kExitFailed;
}

/// The same for arguments that make no sense.
template <typename... Args>
[[nodiscard]] int fail_usage(fmt::format_string<Args...> format, Args&&... args) {
  print_error(fmt::vformat(format, fmt::make_format_args(args...)));
  return kExitUsage;
}

}  // namespace waybill::cli
