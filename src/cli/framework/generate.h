#pragma once

#include <string>

#include "cli/framework/command.h"

namespace waybill::cli {

/// The texts that --help and the man page share.
[[nodiscard]] std::string help_of(const Option& option);
[[nodiscard]] std::string value_name_of(const Option& option);
[[nodiscard]] std::string details_of(const Command& command);

/// The command that prints a man page, shell completion or a config file from the definitions in
/// `root`, which must outlive it.
[[nodiscard]] Command generate_command(const Command& root);

}  // namespace waybill::cli
