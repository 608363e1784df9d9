#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "cli/framework/command.h"

/// What the commands that work beside a user's database share: `outbox`, `relay`, `checker` and
/// `checks`.
namespace waybill::cli {

[[nodiscard]] Option db_option(std::string* url);
[[nodiscard]] Option required_broker_option(std::string* urls);

/// Runs `action`, and adds `remedy` to the error for a missing table.
int explain_missing_table(std::string_view remedy, const std::function<int()>& action);

inline constexpr std::string_view outbox_remedy = "create it with `waybill outbox init`";

}  // namespace waybill::cli
