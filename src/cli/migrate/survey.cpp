#include "cli/migrate/survey.h"

#include <algorithm>
#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <map>
#include <optional>

#include "cli/api/api.h"
#include "cli/framework/output.h"
#include "wire/amqp091/names.h"

namespace waybill::cli {
namespace {

using ObjectsByName = std::map<std::string, json::object>;

ObjectsByName listed_by_name(const Api& api, std::string list, decltype(Call::query) query = {}) {
  json::value rows =
      api.request({.path = api.list_path(std::move(list)), .query = std::move(query)});
  ObjectsByName objects;
  for (json::value& row : rows.as_array()) {
    objects[text_at(row, "name")].swap(row.as_object());
  }
  return objects;
}

std::optional<std::uint64_t> figure_of(const json::object& row, std::string_view name) {
  const json::value* value = row.if_contains(name);
  return value != nullptr && value->is_number() ? std::optional(value->to_number<std::uint64_t>())
                                                : std::nullopt;
}

const json::value& member_of(const json::object& row, std::string_view name) {
  static const json::value absent;
  const json::value* value = row.if_contains(name);
  return value != nullptr ? *value : absent;
}

/// `key` in the table `member` of `row`, or null. Erlang writes an empty table as a list.
const json::value* key_in(const json::object& row, std::string_view member, std::string_view key) {
  const json::object* table = member_of(row, member).if_object();
  return table != nullptr && !member_of(*table, key).is_null() ? &table->at(key) : nullptr;
}

/// RabbitMQ tells of a queue in three places, and Waybill all in the first.
struct QueueRows {
  const json::object& live;
  const json::object& sampled;  ///< Has a stream's count, and what an operator policy adds.
  const json::object& policy;

  [[nodiscard]] std::vector<const json::value*> values_of(const std::string& key) const {
    std::vector values{key_in(live, "arguments", "x-" + key), key_in(policy, "definition", key),
                       key_in(sampled, "effective_policy_definition", key)};
    std::erase(values, nullptr);
    return values;
  }

  [[nodiscard]] bool has_setting(const std::string& key) const { return !values_of(key).empty(); }

  [[nodiscard]] std::optional<std::int64_t> delivery_limit() const {
    constexpr std::int64_t kQuorumDefault = 20;
    const auto values = values_of("delivery-limit");
    if (values.empty() && member_of(live, "type") == "quorum") {
      return kQuorumDefault;
    }
    std::optional<std::int64_t> lowest;
    for (const json::value* value : values) {
      if (const std::int64_t* limit = value->if_int64(); limit != nullptr && *limit >= 0) {
        lowest = std::min(*limit, lowest.value_or(*limit));
      }
    }
    return lowest;
  }
};

Holding queue_holding(const std::string& name, const QueueRows& rows) {
  Holding queue{.name = name,
                .is_stream = member_of(rows.live, "type") == "stream",
                .is_exclusive = member_of(rows.live, "exclusive") == true,
                .is_auto_delete = member_of(rows.live, "auto_delete") == true,
                .has_ttl = rows.has_setting("message-ttl"),
                .dead_letters = rows.has_setting("dead-letter-exchange"),
                .delivery_limit = rows.delivery_limit()};
  queue.next_offset = figure_of(rows.live, "next_offset");
  const json::object& figures = queue.is_stream && !queue.next_offset ? rows.sampled : rows.live;
  const auto messages = figure_of(figures, "messages");
  const auto scheduled = figure_of(figures, "messages_scheduled");
  queue.counted = messages.has_value();
  queue.lags = !scheduled && !queue.next_offset &&
               (queue.is_stream || member_of(rows.live, "type") == "quorum");
  queue.ready = figure_of(figures, "messages_ready").value_or(0);
  // This includes the dead letters that a quorum queue has yet to hand on.
  queue.unacked = std::max(messages.value_or(0), queue.ready) - queue.ready;
  queue.scheduled = scheduled.value_or(0);
  queue.parked = figure_of(figures, "messages_parked").value_or(0);
  return queue;
}

void add_delayed_exchanges(const Api& api, std::vector<Holding>& holdings) {
  for (const auto& [name, row] : listed_by_name(api, "exchanges")) {
    const auto own = figure_of(row, "messages_scheduled");
    const auto scheduled = own ? own : figure_of(row, "messages_delayed");  // RabbitMQ's plugin
    if (scheduled || member_of(row, "type") == json::string(amqp::kDelayedExchangeType)) {
      holdings.push_back({.name = name,
                          .is_exchange = true,
                          .counted = scheduled.has_value(),
                          .scheduled = scheduled.value_or(0),
                          .parked = figure_of(row, "messages_parked").value_or(0)});
    }
  }
}

}  // namespace

std::vector<Holding> survey(const Api& api) {
  std::vector<Holding> holdings;
  // Exchanges first, so that a message which falls due meanwhile is seen twice and not never.
  add_delayed_exchanges(api, holdings);
  ObjectsByName policies = listed_by_name(api, "policies");
  ObjectsByName sampled = listed_by_name(
      api, "queues", {{"columns", "name,messages,messages_ready,effective_policy_definition"}});
  // With these, RabbitMQ asks each classic queue itself.
  for (const auto& [name, live] : listed_by_name(
           api, "queues", {{"disable_stats", "true"}, {"enable_queue_totals", "true"}})) {
    const json::string* policy = member_of(live, "policy").if_string();
    holdings.push_back(
        queue_holding(name, {live, sampled[name], policies[policy ? std::string(*policy) : ""]}));
  }
  return holdings;
}

bool has_recurring_messages(const Api& api) {
  try {
    const json::value page = api.request(
        {.path = api.list_path("schedules"), .query = {{"limit", "1"}, {"truncate", "0"}}});
    return !page.at("items").as_array().empty();
  } catch (const Failure&) {
    return false;
  }
}

}  // namespace waybill::cli
