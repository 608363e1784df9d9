#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/parsed.h"
#include "cli/framework/command.h"

namespace waybill::cli {

/// What the command line said, by option or positional name.
using Arguments = std::map<std::string, std::vector<std::string>>;

/// Fills the command's variables from the config file, the environment and the arguments, each
/// overriding the one before. An error names the source and the setting.
[[nodiscard]] Parsed<void> apply_settings(const Command& command, const Arguments& arguments);

/// Adds the options that every command with settings has, and configures the log before `run`.
void add_common_settings(Command& command);

}  // namespace waybill::cli
