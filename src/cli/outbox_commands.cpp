#include "cli/commands.h"

namespace waybill::cli {

std::vector<Command> outbox_commands() { return {}; }

}  // namespace waybill::cli
