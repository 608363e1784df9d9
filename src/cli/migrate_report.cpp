#include "cli/migrate_report.h"

#include <fmt/format.h>

#include <boost/json/value.hpp>

#include "cli/framework/command.h"
#include "cli/framework/output.h"
#include "wire/amqp091/names.h"

namespace waybill::cli {
namespace {

/// "2 ready, 1 parked"
std::string states_of(const Holding& holding) {
  std::vector<std::string> parts;
  for (const auto& [count, state] :
       {std::pair(holding.ready, "ready"), std::pair(holding.unacked, "unacknowledged"),
        std::pair(holding.scheduled, "scheduled"), std::pair(holding.parked, "parked")}) {
    if (count > 0) {
      parts.push_back(fmt::format("{} {}", count, state));
    }
  }
  return holding.counted ? fmt::format("{}", fmt::join(parts, ", ")) : "the source gives no count";
}

/// Why ready messages are still there. Empty if they have only just come, or the run was cut short.
std::string cause_of(const Holding& holding, const Carried* carried) {
  if (holding.ready == 0 || !holding.stays_because.empty()) {
    return std::string(holding.stays_because);
  }
  if (carried == nullptr) {
    return "it was not among those to move";
  }
  if (carried->left_to_fire > 0) {
    return fmt::format("{} will expire into a dead-letter exchange", carried->left_to_fire);
  }
  return amqp::is_server_named(holding.name) && carried->moved == 0 ? "it is server-named" : "";
}

/// Also tells what is amiss with it. `carried` is null if it was not to be moved.
boost::json::object migration_record(const Holding& holding, const Carried* carried) {
  const std::string_view kind = holding.is_exchange ? "exchange" : "queue";
  const Carried done = carried != nullptr ? *carried : Carried();
  boost::json::object record{
      {kind, holding.name},
      {"moved", done.moved},
      {"left", holding.counted ? boost::json::value(holding.total()) : nullptr},
      {"ttl_restarted", done.ttl_restarted}};
  if (!holding.surely_empty()) {
    const std::string cause = cause_of(holding, carried);
    const std::string note = states_of(holding) + (cause.empty() ? "" : "; " + cause);
    record["note"] = note;
    print_error(fmt::format("left in {} '{}': {}", kind, holding.name, note));
  }
  if (done.ttl_restarted > 0) {
    print_error(fmt::format(
        "{} from queue '{}' have their whole TTL again, as the source does not tell their age",
        done.ttl_restarted, holding.name));
  }
  return record;
}

}  // namespace

void print_migration(const std::vector<Holding>& remains, CarriedByQueue carried, bool as_json) {
  boost::json::array records;
  for (const Holding& holding : remains) {
    const auto entry =
        holding.is_exchange ? CarriedByQueue::node_type() : carried.extract(holding.name);
    if (entry || !holding.surely_empty()) {
      boost::json::object record = migration_record(holding, entry ? &entry.mapped() : nullptr);
      if (as_json || !holding.is_exchange) {
        records.push_back(std::move(record));
      }
    }
  }
  for (const auto& [deleted_since, done] : carried) {
    records.push_back(migration_record({.name = deleted_since, .counted = true}, &done));
  }
  print_records(records, {"queue", "moved", "left"}, as_json);
}

}  // namespace waybill::cli
