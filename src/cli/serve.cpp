#include "cli/commands.h"

namespace waybill::cli {

std::vector<Command> serve_commands() { return {}; }

}  // namespace waybill::cli
