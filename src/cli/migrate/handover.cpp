#include "cli/migrate/handover.h"

#include <fmt/core.h>

#include <boost/json/serialize.hpp>

#include "cli/framework/output.h"
#include "wire/amqp091/handover.h"
#include "wire/amqp091/names.h"

namespace waybill::cli {
namespace {

using OnRecordOutcome = std::function<void(const std::string& receipt, const std::string& name,
                                           const Outcome& outcome)>;

void publish_record(Ends& ends, const amqp::HandoverRecord& record, OnOutcome on_outcome) {
  ends.publish(
      {amqp::kHandoverExchange, record.routing_key, {.headers = record.headers}, record.body},
      std::move(on_outcome));
}

/// Publishes the records of the source's answer as they come. False unless all were answered well.
bool relay_records(Ends& ends, const Call& call, const OnRecordOutcome& on_outcome) {
  std::string pending;
  bool all_sent = true;
  const auto sink = [&](std::string_view bytes, std::uint64_t /*total*/) {
    all_sent &= !ends.halted();
    if (!all_sent) return;
    std::string_view rest = pending += bytes;
    while (const auto record = amqp::HandoverRecord::take(rest)) {
      publish_record(ends, *record,
                     std::bind_front(std::cref(on_outcome), std::string(record->receipt),
                                     std::string(record->routing_key)));
    }
    pending.erase(0, pending.size() - rest.size());
  };
  try {
    ends.plan().source_api.download(call, sink);
  } catch (...) {
    ends.flush();
    throw;
  }
  return ends.flush() && all_sent;
}

Call handover_call(const Api& api, const Holding& holding, const json::object& body) {
  return {
      .method = "POST",
      .path = {holding.is_exchange ? "exchanges" : "queues", api.vhost(), holding.name, "handover"},
      .body = serialize(body)};
}

/// Returns how many went, or 0 if not all that were lent did.
std::uint64_t hand_over_window(Ends& ends, const Holding& holding) {
  const Api& api = ends.plan().source_api;
  json::array receipts;
  const auto keep_receipt = [&](const std::string& receipt, const std::string& /*name*/,
                                const Outcome& outcome) {
    outcome.confirmed() ? (void)receipts.emplace_back(receipt) : ends.give_up(outcome);
  };
  const bool whole = relay_records(
      ends, handover_call(api, holding, {{"limit", ends.plan().handover_window}}), keep_receipt);
  Call settle = handover_call(api, holding, {{"receipts", receipts}});
  settle.path.emplace_back("settle");
  const auto count = api.request(settle).at("count").to_number<std::uint64_t>();
  ends.progress().update(holding, [count](Carried& carried) { carried.moved += count; });
  return whole ? receipts.size() : 0;
}

}  // namespace

std::string why_no_handover_to_target(Ends& ends) {
  if (!ends.target().has_extensions()) return "it is not Waybill";
  amqp::TableBuilder headers;
  headers.add(amqp::header::kHandover, amqp::kHandoverOfKeys);
  Outcome answer;
  publish_record(ends, {.headers = headers.view()}, [&](const Outcome& given) { answer = given; });
  ends.flush();
  if (answer.status == Outcome::Status::unknown) throw Error(answer.reason);
  return answer.code == static_cast<int>(amqp::ReplyCode::not_found) ? "it is older than 0.2.0"
                                                                     : answer.reason;
}

std::optional<std::uint64_t> hand_over(Ends& ends, const Holding& holding, std::uint64_t most) {
  std::uint64_t total = 0;
  try {
    while (total < most && !ends.progress().ended()) {
      const std::uint64_t count = hand_over_window(ends, holding);
      if (count == 0) break;
      total += count;
    }
  } catch (const Failure& failure) {
    if (failure.status() == kExitRefused) return std::nullopt;
    if (failure.status() != kExitNotFound) throw;
  }
  return total;
}

bool KeyCarrier::carry() {
  const Api& api = ends_.plan().source_api;
  const std::set<std::string>& chosen = ends_.plan().queues;
  std::uint64_t serial = since_;
  const auto note = [&](const std::string& receipt, const std::string& queue,
                        const Outcome& outcome) {
    serial = std::strtoull(receipt.c_str(), nullptr, 10);
    if (outcome.confirmed()) return;
    const bool is_lacking = outcome.status == Outcome::Status::returned ||
                            outcome.code == static_cast<int>(amqp::ReplyCode::access_refused);
    if (!is_lacking) return ends_.give_up(outcome);
    if (amqp::is_server_named(queue)) return;
    if ((chosen.empty() || chosen.contains(queue)) && lacking_.insert(queue).second) {
      print_error(fmt::format("the dedupe keys of queue '{}' are not carried: {}", queue,
                              outcome.status == Outcome::Status::returned
                                  ? "the target has no such queue"
                                  : outcome.reason));
    }
  };
  try {
    const Call call{.method = "POST",
                    .path = {"vhosts", api.vhost(), "handover"},
                    .body = serialize(json::object{{"since", since_}})};
    if (relay_records(ends_, call, note)) since_ = serial;
  } catch (const Failure& failure) {
    if (failure.status() != kExitNotFound) throw;
    return false;
  }
  return true;
}

}  // namespace waybill::cli
