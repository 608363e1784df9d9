#pragma once

#include "cli/framework/command.h"

/// The commands that look at, or act on, a running broker.
namespace waybill::cli {

Command status_command();
Command queues_command();
Command publish_command();
Command consume_command();
Command peek_command();
Command parked_command();
Command cancel_command();
Command replay_command();
Command discard_command();
Command move_command();
Command release_command();
Command trace_command();
Command policy_command();
Command shovel_command();
Command federation_command();
Command limit_command();
Command parameter_command();
Command user_command();
Command definitions_command();
Command backup_command();

}  // namespace waybill::cli
