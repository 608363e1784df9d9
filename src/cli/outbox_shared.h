#pragma once

#include <functional>
#include <string>

#include "cli/framework/command.h"

namespace waybill::cli {

Command relay_command();

Option outbox_db_option(std::string* url);

/// Runs `action`, and adds the remedy to the error for a missing table.
int on_outbox(const std::function<int()>& action);

}  // namespace waybill::cli
