#include "cli/framework/command.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <exception>
#include <span>
#include <system_error>

#include "base/text.h"
#include "base/version.h"
#include "cli/framework/generate.h"
#include "cli/framework/settings.h"

namespace waybill::cli {
namespace {

std::string help_footer(const Command& command) {
  std::string footer = details_of(command);
  footer += footer.empty() ? "" : "\n\n";
  if (!command.examples.empty()) {
    footer += "Examples:\n";
  }
  for (const std::string& example : command.examples) {
    footer += fmt::format("  {}\n", example);
  }
  return footer.substr(0, footer.find_last_not_of('\n') + 1);
}

/// CLI11 only splits the arguments. They stay text until `apply_settings` has every source.
void describe(CLI::App& app, Command& command, std::span<const char* const> words) {
  if (command.has_settings) {
    add_common_settings(command);
  }
  app.footer(help_footer(command));
  app.require_subcommand(0, 1);
  for (const Option& positional : command.positionals) {
    CLI::Option* added = app.add_option(positional.name)->description(help_of(positional));
    if (positional.binding.kind == Binding::Kind::list) {
      added->expected(0, -1)->allow_extra_args()->take_all();
    }
  }
  for (const Option& option : command.options) {
    const std::string flag = "--" + option.name;
    CLI::Option* added =
        option.binding.kind == Binding::Kind::flag ? app.add_flag(flag) : app.add_option(flag);
    added->description(help_of(option))
        ->type_name(value_name_of(option))
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }
  for (Command& subcommand : command.subcommands) {
    CLI::App* added = app.add_subcommand(subcommand.name, subcommand.summary)->group("Commands");
    // Describing them all would add a fifth to the time of a short command.
    if (std::ranges::count(words, subcommand.name) > 0) describe(*added, subcommand, words);
  }
}

int dispatch(const CLI::App& app, const Command& command) {
  Arguments arguments;
  for (const CLI::Option* option : app.get_options()) {
    if (option->count() > 0) {
      arguments[option->get_single_name()] = option->results();
    }
  }
  for (const Command& subcommand : command.subcommands) {
    if (!app.got_subcommand(subcommand.name)) {
      continue;
    }
    if (!arguments.empty()) {
      return fail_usage("--{} must come after '{}'", arguments.begin()->first, subcommand.name);
    }
    return dispatch(*app.get_subcommand(subcommand.name), subcommand);
  }
  if (!command.run) {
    fmt::print(stderr, "{}", app.help(app.get_parent() != nullptr ? "waybill" : ""));
    return kExitUsage;
  }
  if (const auto applied = apply_settings(command, arguments); !applied) {
    return fail_usage("{}", applied.error());
  }
  return command.run();
}

int parse_and_run(Command root, int argc, const char* const* argv) {
  // CLI11 would still find the command, and then ignore its --help.
  if (argc > 1 && std::string_view(argv[1]) == "--") {
    return fail_usage("'--' must come after the command; see --help");
  }
  CLI::App app(root.summary, root.name);
  app.set_help_flag("-h,--help", "Show this help");
  app.set_version_flag("--version", fmt::format("{} {}", root.name, version()), "Show the version");
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.get_formatter()->column_width(34);
  describe(app, root, {argv, argv + argc});
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return fail_usage("{}; see --help", error.what());
  }
  return dispatch(app, root);
}

}  // namespace

int run_command_line(const Command& root, int argc, const char* const* argv) {
  try {
    const int status = parse_and_run(root, argc, argv);
    if (std::fflush(stdout) != 0) {
      return fail("cannot write the output: {}", std::generic_category().message(errno));
    }
    return status;
  } catch (const Failure& failure) {
    print_error(failure.what());
    return failure.status();
  } catch (const std::exception& error) {
    return fail("{}", error.what());
  }
}

void print_error(std::string_view message) {
  std::fputs(fmt::format("waybill: {}\n", printable(message)).c_str(), stderr);
}

}  // namespace waybill::cli
