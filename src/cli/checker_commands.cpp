#include "cli/commands.h"

namespace waybill::cli {

std::vector<Command> checker_commands() { return {}; }

}  // namespace waybill::cli
