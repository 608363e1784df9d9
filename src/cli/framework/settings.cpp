#include "cli/framework/settings.h"

#include <toml++/toml.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <ranges>
#include <system_error>

#include "base/log.h"

namespace waybill::cli {
namespace {

/// One source's values for one option.
struct Given {
  const Option* option;
  std::string source;
  std::vector<std::string> values;
};

std::string variable_name(const Option& option) {
  std::string name = "WAYBILL_" + boost::to_upper_copy(option.name);
  std::ranges::replace(name, '-', '_');
  return name;
}

void gather_variables(const Command& command, std::vector<Given>& given) {
  for (const Option& option : command.options) {
    const std::string name = variable_name(option);
    const char* text = std::getenv(name.c_str());
    if (!(command.has_settings || option.from_variable) || text == nullptr || *text == '\0') {
      continue;
    }
    std::vector<std::string> values;
    if (option.binding.kind == Binding::Kind::list) {
      for (const auto item : std::views::split(std::string_view(text), ',')) {
        values.emplace_back(item.begin(), item.end());
      }
    } else {
      values.emplace_back(text);
    }
    given.push_back({&option, name, std::move(values)});
  }
}

void gather_arguments(const std::vector<Option>& options, std::string_view prefix,
                      const Arguments& arguments, std::vector<Given>& given) {
  for (const Option& option : options) {
    if (const auto found = arguments.find(option.name); found != arguments.end()) {
      given.push_back({&option, std::string(prefix) + option.name, found->second});
    }
  }
}

Parsed<toml::table> read_toml(const std::string& path) {
  constexpr std::size_t kConfigBytesMax = 1 << 20;
  std::string text(kConfigBytesMax + 1, '\0');
  errno = 0;
  std::ifstream file(path, std::ios::binary);
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!file.eof()) {
    const std::string reason =
        file ? "it is larger than the limit of 1 MiB" : std::generic_category().message(errno);
    return tl::unexpected(fmt::format("cannot read the config file {}: {}", path, reason));
  }
  text.resize(static_cast<std::size_t>(file.gcount()));
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    return tl::unexpected(fmt::format("{}:{}: not valid TOML in UTF-8: {}", path,
                                      error.source().begin.line, error.description()));
  }
}

/// Appends a TOML value as the text that a flag would carry.
bool append_as_text(const toml::node& node, std::vector<std::string>& values) {
  if (const auto* text = node.as_string()) {
    values.push_back(text->get());
  } else if (const auto* number = node.as_integer()) {
    values.push_back(std::to_string(number->get()));
  } else if (const auto* real = node.as_floating_point()) {
    values.push_back(fmt::format("{}", real->get()));
  } else if (const auto* flag = node.as_boolean()) {
    values.emplace_back(flag->get() ? "true" : "false");
  } else {
    return false;
  }
  return true;
}

Parsed<Given> read_config_key(const Command& command, const std::string& path, const toml::key& key,
                              const toml::node& node) {
  const std::string place = fmt::format("{}:{}", path, key.source().begin.line);
  std::string name = boost::to_lower_copy(std::string(key.str()));
  std::ranges::replace(name, '_', '-');
  const auto option = std::ranges::find(command.options, name, &Option::name);
  if (option == command.options.end() || name == "config") {
    return tl::unexpected(fmt::format("{}: unknown setting '{}'; `waybill {} --help` lists them",
                                      place, key.str(), command.name));
  }
  Given given{&*option, fmt::format("{}: {}", place, key.str())};
  const auto append = [&](const toml::node& item) { return append_as_text(item, given.values); };
  const bool is_list = option->binding.kind == Binding::Kind::list && node.is_array();
  if (!(is_list ? std::all_of(node.as_array()->begin(), node.as_array()->end(), append)
                : append(node))) {
    return tl::unexpected(given.source + ": expected a string, a number, true or false");
  }
  return given;
}

Parsed<std::vector<Given>> read_config(const Command& command, const std::string& path) {
  const auto table = read_toml(path);
  if (!table) {
    return tl::unexpected(table.error());
  }
  std::vector<Given> all;
  for (const auto& [key, node] : *table) {
    auto given = read_config_key(command, path, key, node);
    if (!given) {
      return tl::unexpected(given.error());
    }
    if (std::ranges::count(all, given->option, &Given::option) != 0) {
      return tl::unexpected(given->source + ": it is set twice");
    }
    all.push_back(std::move(*given));
  }
  return all;
}

Parsed<void> check_required(const std::vector<Option>& options, std::string_view prefix,
                            const std::vector<Given>& given) {
  for (const Option& option : options) {
    if (option.required && std::ranges::count(given, &option, &Given::option) == 0) {
      return tl::unexpected(fmt::format("{}{} is required: {}", prefix, option.name, option.help));
    }
  }
  return {};
}

}  // namespace

Parsed<void> apply_settings(const Command& command, const Arguments& arguments) {
  std::vector<Given> given;
  gather_variables(command, given);
  gather_arguments(command.options, "--", arguments, given);
  gather_arguments(command.positionals, "", arguments, given);

  const auto config = std::find_if(given.rbegin(), given.rend(),
                                   [](const Given& one) { return one.option->name == "config"; });
  if (command.has_settings && config != given.rend()) {
    const auto from_file = read_config(command, config->values.back());
    if (!from_file) {
      return tl::unexpected(from_file.error());
    }
    given.insert(given.begin(), from_file->begin(), from_file->end());
  }

  for (const Given& one : given) {
    if (const auto assigned = one.option->binding.assign(one.values); !assigned) {
      return tl::unexpected(fmt::format("{}: {}", one.source, assigned.error()));
    }
  }
  return check_required(command.positionals, "", given).and_then([&] {
    return check_required(command.options, "--", given);
  });
}

void add_common_settings(Command& command) {
  struct Common {
    std::string config;
    std::string log_level = "info";
    std::string log_format = "text";
  };
  const auto common = std::make_shared<Common>();
  const std::vector<std::string> levels{"debug", "info", "warn", "error"};
  command.options.insert(
      command.options.end(),
      {{"config", &common->config, "A TOML file of settings", "FILE"},
       {"log-level", choice(&common->log_level, levels), "The least that is logged"},
       {"log-format", choice(&common->log_format, {"text", "json"}), "The form of each log line"}});
  command.run = [common, levels, run = std::move(command.run)] {
    const auto level = std::ranges::find(levels, common->log_level) - levels.begin();
    log::configure(static_cast<log::Level>(level),
                   common->log_format == "json" ? log::Format::json : log::Format::text);
    return run();
  };
}

}  // namespace waybill::cli
