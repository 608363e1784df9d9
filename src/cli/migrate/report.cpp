#include "cli/migrate/report.h"

#include <fmt/format.h>

#include <boost/json/value.hpp>

#include "cli/framework/command.h"
#include "cli/framework/output.h"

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

/// Why messages are still there. Empty if they have only just come, or the run was cut short.
std::string cause_of(const Holding& holding, const Carried* carried) {
  if (carried == nullptr) return "it was not among those to move";
  return holding.counted && holding.total() == holding.unacked ? "" : carried->stays_because;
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
    print_error(fmt::format("left in {}: {}", holding.label(), note));
  }
  if (done.ttl_restarted > 0) {
    print_error(fmt::format(
        "{} from queue '{}' have their whole TTL again, as the source does not tell their age",
        done.ttl_restarted, holding.name));
  }
  return record;
}

}  // namespace

void StatusLine::print(const std::vector<Holding>& holdings, std::uint64_t moved) {
  constexpr std::size_t kNamedMax = 3;
  std::string line = fmt::format("{} moved", moved);
  std::size_t left_in = 0;
  for (const Holding& holding : holdings) {
    if (holding.surely_empty() || ++left_in > kNamedMax) continue;
    line += fmt::format("; left in {}: {}", holding.label(), states_of(holding));
  }
  if (left_in > kNamedMax) line += fmt::format("; and in {} more", left_in - kNamedMax);
  const auto now = std::chrono::steady_clock::now();
  if (left_in == 0 || now < next_at_ || line == last_) return;
  print_error(last_ = line);
  next_at_ = now + std::chrono::seconds(10);
}

void print_migration(const std::vector<Holding>& remains, CarriedByHolder carried, bool as_json) {
  boost::json::array records;
  const auto add = [&](const Holding& holding, const Carried* done) {
    const bool was_tried =
        done != nullptr &&
        (done->moved > 0 || (done->stays_because.empty() && !holding.is_exchange));
    if (!was_tried && holding.surely_empty()) return;
    boost::json::object record = migration_record(holding, done);
    if (!as_json && holding.is_exchange) record["queue"] = holding.label();
    records.push_back(std::move(record));
  };
  for (const Holding& holding : remains) {
    const auto entry = carried.extract(holding.key());
    add(holding, entry ? &entry.mapped() : nullptr);
  }
  for (const auto& [deleted_since, done] : carried) {
    add({.name = deleted_since.name, .is_exchange = deleted_since.is_exchange, .counted = true},
        &done);
  }
  print_records(records, {"queue", "moved", "left"}, as_json);
}

}  // namespace waybill::cli
