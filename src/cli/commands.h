#pragma once

#include <vector>

#include "cli/framework/command.h"

/// The top-level commands, by group, in the order that `waybill --help` lists them.
namespace waybill::cli {

std::vector<Command> serve_commands();
std::vector<Command> api_commands();
std::vector<Command> cluster_commands();
std::vector<Command> outbox_commands();
std::vector<Command> relay_commands();
std::vector<Command> checker_commands();
std::vector<Command> migrate_commands();
std::vector<Command> repair_commands();
std::vector<Command> bench_commands();

}  // namespace waybill::cli
