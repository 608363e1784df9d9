#include "cli/framework/generate.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <memory>

#include "base/version.h"
#include "cli/framework/settings.h"

namespace waybill::cli {
namespace {

/// A command with all its options, under a name such as "waybill outbox init".
struct NamedCommand {
  std::string path;
  Command command;
};

void flatten(const std::string& path, Command command, std::vector<NamedCommand>& into) {
  if (command.has_settings) {
    add_common_settings(command);
  }
  for (Option& option : command.options) {
    if (option.binding.default_is_local) {
      option.binding.default_text.clear();
    }
  }
  into.push_back({path, command});
  for (const Command& subcommand : command.subcommands) {
    flatten(path + ' ' + subcommand.name, subcommand, into);
  }
}

bool is_choice(const Option& option) {
  return option.binding.type_name.find('|') != std::string::npos;
}

/// Text for the start of a line, where it cannot be taken for a request.
std::string roff(std::string text) {
  boost::replace_all(text, "\\", "\\e");
  boost::replace_all(text, "-", "\\-");
  boost::replace_all(text, "\n", "\n\\&");
  return "\\&" + text;
}

void print_man_section(const NamedCommand& named) {
  const Command& command = named.command;
  fmt::print(".SS \"{}\"\n{}\n", roff(named.path), roff(command.summary + '.'));
  if (const std::string details = details_of(command); !details.empty()) {
    fmt::print(".PP\n{}\n", roff(details));
  }
  for (const Option& positional : command.positionals) {
    fmt::print(".TP\n\\fI{}\\fR\n{}\n", roff(positional.name), roff(help_of(positional)));
  }
  for (const Option& option : command.options) {
    fmt::print(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff("--" + option.name),
               roff(value_name_of(option)), roff(help_of(option)));
  }
  for (const std::string& example : command.examples) {
    fmt::print(".PP\n.EX\n{}\n.EE\n", roff("$ " + example));
  }
}

void print_man_page(const std::vector<NamedCommand>& commands) {
  const Command& root = commands.front().command;
  fmt::print(
      ".TH WAYBILL 1 \"\" \"{0} {1}\"\n.SH NAME\n{0} \\- {2}\n"
      ".SH SYNOPSIS\n.B {0}\n.I COMMAND\n.RI [ OPTION ...]\n.SH COMMANDS\n",
      root.name, version(), roff(root.summary));
  std::for_each(commands.begin() + 1, commands.end(), print_man_section);
  fmt::print(
      ".SH EXIT STATUS\n{} on success, {} on failure, {} for wrong arguments or settings.\n"
      "Commands that look at, or act on, a running broker give {} if something is not found,\n"
      "{} if access is refused, and {} if the broker cannot be reached.\n",
      kExitOk, kExitFailed, kExitUsage, kExitNotFound, kExitRefused, kExitUnreachable);
}

/// The cases for one command: after its name, and after each option that takes a value.
void print_completion_cases(const NamedCommand& named) {
  std::string words = "--help";
  for (const Option& option : named.command.options) {
    words += " --" + option.name;
    if (option.binding.kind != Binding::Kind::flag) {
      fmt::print(
          "    '{}:--{}') words='{}' ;;\n", named.path, option.name,
          is_choice(option) ? boost::replace_all_copy(option.binding.type_name, "|", " ") : "");
    }
  }
  for (const Command& subcommand : named.command.subcommands) {
    words += ' ' + subcommand.name;
  }
  fmt::print("    '{}:'*) words='{}' ;;\n", named.path, words);
}

void print_completion(const std::vector<NamedCommand>& commands) {
  std::string paths;
  for (const NamedCommand& named : commands) {
    paths += fmt::format("{}'{}'", paths.empty() ? "" : " | ", named.path);
  }
  fmt::print(R"(_waybill() {{
  local command=waybill word words
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case "$command $word" in {}) command+=" $word" ;; esac
  done
  case "$command:${{COMP_WORDS[COMP_CWORD - 1]}}" in
)",
             paths);
  std::ranges::for_each(commands, print_completion_cases);
  fmt::print(R"(  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "${{COMP_WORDS[COMP_CWORD]}}")
}}
complete -o default -F _waybill waybill
)");
}

/// A setting without a default shows the kind of value that it takes, such as "FILE".
std::string default_as_toml(const Option& option) {
  const Binding& binding = option.binding;
  const std::string& text = binding.default_text;
  if (binding.kind == Binding::Kind::flag) {
    return text.empty() ? "false" : text;
  }
  if (binding.kind == Binding::Kind::list) {
    return text.empty() ? "[]" : "[\"" + boost::replace_all_copy(text, ",", "\", \"") + "\"]";
  }
  return binding.type_name == "N" && !text.empty()
             ? text
             : fmt::format("{:?}", text.empty() ? value_name_of(option) : text);
}

void print_config(const NamedCommand& named) {
  fmt::print(
      "## Settings for `{} --config FILE`, shown with their defaults, if any.\n"
      "## The variable WAYBILL_NAME overrides the key NAME, and the flag --NAME overrides both.\n",
      named.path);
  for (const Option& option : named.command.options) {
    if (option.name != "config") {
      fmt::print("\n## {}{}\n# {} = {}\n", boost::replace_all_copy(option.help, "\n", "\n## "),
                 is_choice(option) ? ": " + option.binding.type_name : "", option.name,
                 default_as_toml(option));
    }
  }
}

}  // namespace

std::string help_of(const Option& option) {
  if (option.required) {
    return option.help + " (required)";
  }
  const std::string& fallback = option.binding.default_text;
  return fallback.empty() ? option.help : fmt::format("{} (default: {})", option.help, fallback);
}

std::string value_name_of(const Option& option) {
  return option.value_name.empty() ? option.binding.type_name : option.value_name;
}

std::string details_of(const Command& command) {
  if (!command.has_settings) {
    return command.details;
  }
  return command.details + (command.details.empty() ? "" : "\n\n") +
         "Each option --NAME is also the variable WAYBILL_NAME and the key NAME in the config\n"
         "file, in that order of precedence.";
}

Command generate_command(const Command& root) {
  auto what = std::make_shared<std::string>();
  const auto run = [&root, what] {
    std::vector<NamedCommand> commands;
    flatten(root.name, root, commands);
    if (*what == "man") {
      print_man_page(commands);
    } else if (*what == "bash") {
      print_completion(commands);
    } else {
      for (const NamedCommand& named : commands) {
        if (named.command.name == "serve") {
          print_config(named);
        }
      }
    }
    return kExitOk;
  };
  return {.name = "generate",
          .summary = "Print the man page, Bash completion or a config file with every setting",
          .examples = {"waybill generate config > waybill.toml", "source <(waybill generate bash)"},
          .positionals = {{.name = "what",
                           .binding = choice(what.get(), {"man", "bash", "config"}),
                           .help = "man, bash or config",
                           .required = true}},
          .run = run};
}

}  // namespace waybill::cli
