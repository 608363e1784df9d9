#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/framework/command.h"

/// What the commands that work beside a user's database share: `outbox`, `relay`, `checker` and
/// `checks`.
namespace waybill::cli {

[[nodiscard]] Option db_option(std::string* url);
[[nodiscard]] Option required_broker_option(std::string* urls);

/// Runs `action`, and adds `remedy` to the error for a missing table.
int explain_missing_table(std::string_view remedy, const std::function<int()>& action);

/// The status of a command that changed `count` of the things that `ids` name: a failure, with
/// `complaint`, if it passed any over.
int expect_all(const std::vector<std::string>& ids, std::int64_t count, std::string_view complaint);

inline constexpr std::string_view kOutboxRemedy = "create it with `waybill outbox init`";

/// JSON holds only UTF-8, and a database may hold more.
[[nodiscard]] std::string as_utf8(const std::string& text);

}  // namespace waybill::cli
