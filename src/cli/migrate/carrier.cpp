#include "cli/migrate/carrier.h"

#include "cli/framework/output.h"
#include "cli/migrate/handover.h"

namespace waybill::cli {

std::string_view Carrier::hindrance(const Holding& holding) const {
  if (holding.is_exclusive) return "it is exclusive to a connection";
  if (hands_over(holding)) return "";
  if (holding.is_exchange) return "they will be routed when they are due";
  if (holding.is_auto_delete) return "it is auto-delete, so reading it would delete it";
  return holding.has_ttl && holding.dead_letters ? "its messages expire into a dead-letter exchange"
                                                 : "";
}

Moved Carrier::carry(const Holding& holding, std::uint64_t most) {
  if (hands_over(holding)) {
    if (const auto count = hand_over(ends_, holding, most)) return {*count};
    refused_.insert(holding.key());
    print_error(fmt::format("{} is not handed over, as the source's user may not read and write it",
                            holding.label()));
  }
  const std::string_view cause = hindrance(holding);
  if (cause.empty()) return move_ready(ends_, holding, most);
  ends_.progress().set_cause(holding, cause);
  return {};
}

}  // namespace waybill::cli
