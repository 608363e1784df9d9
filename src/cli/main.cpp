#include <utility>

#include "cli/commands.h"
#include "cli/framework/generate.h"

int main(int argc, char** argv) {
  using namespace waybill::cli;
  Command root{
      .name = "waybill",
      .summary = "An AMQP 0-9-1 and 1.0 broker with delays, retries, parking and dedupe built in",
      .examples = {"waybill serve", "waybill COMMAND --help"},
  };
  for (auto* group :
       {serve_commands, api_commands, cluster_commands, outbox_commands, relay_commands,
        checker_commands, migrate_commands, repair_commands, bench_commands}) {
    for (Command& command : group()) {
      root.subcommands.push_back(std::move(command));
    }
  }
  root.subcommands.push_back(generate_command(root));
  return run_command_line(root, argc, argv);
}
