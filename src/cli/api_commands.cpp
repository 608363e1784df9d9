#include "cli/commands.h"

namespace waybill::cli {

std::vector<Command> api_commands() { return {}; }

}  // namespace waybill::cli
