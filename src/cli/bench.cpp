#include "cli/commands.h"

namespace waybill::cli {

std::vector<Command> bench_commands() { return {}; }

}  // namespace waybill::cli
