#include "cli/api/commands.h"
#include "cli/commands.h"

namespace waybill::cli {

std::vector<Command> api_commands() {
  return {status_command(),    queues_command(), publish_command(),     consume_command(),
          peek_command(),      parked_command(), cancel_command(),      replay_command(),
          discard_command(),   move_command(),   release_command(),     trace_command(),
          policy_command(),    shovel_command(), federation_command(),  limit_command(),
          parameter_command(), user_command(),   definitions_command(), backup_command()};
}

}  // namespace waybill::cli
