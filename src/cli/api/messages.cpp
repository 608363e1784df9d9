// The commands that look at the messages of a queue or delayed exchange, or cancel one.

#include <algorithm>
#include <memory>

#include "cli/api/api.h"
#include "cli/api/commands.h"
#include "cli/api/holder.h"
#include "cli/api/values.h"
#include "cli/framework/output.h"

namespace waybill::cli {
namespace {

constexpr std::size_t kPeekPageItems = 500;
constexpr std::size_t kPreviewBytes = 60;

struct Peek : Holder {
  std::string state = "ready";
  std::size_t limit = 20;
  std::string after;
  std::optional<std::string> match;
};

void print_peeked(const json::array& items, const std::string& state) {
  std::vector<Row> rows{{"ID", "MESSAGE_ID", "DELIVERIES", "PAYLOAD"}};
  const auto add_columns = [&](Row cells) {
    rows.back().insert(rows.back().end() - 1, cells.begin(), cells.end());
  };
  if (state != "ready") {
    add_columns(state == "parked" ? Row{"PARKED", "REASON"} : Row{"DUE", "KEY"});
  }
  const auto any_has = [&items](std::string_view member) {
    return std::ranges::any_of(
        items, [member](const json::value& item) { return item.as_object().contains(member); });
  };
  const bool has_cron = any_has("cron");
  const bool has_errors = any_has("last_error");
  if (has_cron) add_columns({"CRON", "ZONE"});
  if (has_errors) add_columns({"ERROR"});
  for (const json::value& item : items) {
    const auto bytes = item.at("payload_bytes").to_number<std::size_t>();
    const std::string payload =
        item.at("payload_encoding") == "base64"
            ? fmt::format("({} bytes, not text)", bytes)
            : text_at(item, "payload") + (bytes > kPreviewBytes ? "..." : "");
    rows.push_back({text_at(item, "id"), text_at(item, "message_id"),
                    text_at(item, "delivery_count"), payload});
    if (state == "parked") {
      add_columns({format_time(item.at("parked_at")), text_at(item, "reason")});
    } else if (state == "scheduled") {
      add_columns({format_time(item.at("due_at")), text_at(item, "schedule_key")});
    }
    if (has_cron) add_columns({text_at(item, "cron"), text_at(item, "zone")});
    if (has_errors) {
      const std::string error = text_at(item, "last_error");
      add_columns({error.substr(0, std::min(error.find_first_of("\r\n"), kPreviewBytes))});
    }
  }
  print_table(rows);
}

int peek_messages(const Api& api, const Peek& peek) {
  json::array items;
  json::value next = json::string(peek.after);
  while (items.size() < peek.limit && !next.is_null()) {
    Call call = peek.call(api, "GET", {"messages"});
    call.query = {{"state", peek.state},
                  {"limit", std::to_string(std::min(peek.limit - items.size(), kPeekPageItems))},
                  {"after", std::string(next.as_string())}};
    if (peek.match) call.query.emplace_back("match", *peek.match);
    if (!api.as_json) {
      call.query.emplace_back("truncate", std::to_string(kPreviewBytes));
    }
    const json::value page = api.request(call);
    const json::array& more = page.at("items").as_array();
    items.insert(items.end(), more.begin(), more.end());
    next = page.at("next");
  }
  if (api.as_json) {
    print_json({{"items", items}, {"next", next}});
    return kExitOk;
  }
  print_peeked(items, peek.state);
  if (!next.is_null()) {
    std::fflush(stdout);
    fmt::print(stderr, "For more, add --after {}\n", next.as_string().c_str());
  }
  return kExitOk;
}

int show_summary(const Api& api, const Holder& holder) {
  const json::value summary = api.request(holder.call(api, "GET", {"parked", "summary"}));
  if (api.as_json) {
    print_json(summary);
    return kExitOk;
  }
  std::vector<Row> rows{{"COUNT", "REASON", "ERROR"}};
  for (const json::value& item : summary.at("items").as_array()) {
    rows.push_back(
        {text_at(item, "count"), text_at(item, "reason"),
         item.as_object().contains("other") ? "(other errors)" : text_at(item, "error")});
  }
  print_table(rows);
  return kExitOk;
}

void print_copies(const json::array& copies) {
  if (copies.empty()) return;
  std::vector<Row> rows{{"NOW IN", "STATE", "ID"}};
  for (const json::value& copy : copies) {
    rows.push_back({copy.as_object().contains("queue") ? text_at(copy, "queue")
                                                       : "exchange " + text_at(copy, "exchange"),
                    text_at(copy, "state"), text_at(copy, "id")});
  }
  fmt::print("\n");
  print_table(rows);
}

int show_trace(const Api& api, const std::string& message_id) {
  const json::value trace =
      api.request({.path = {"trace", api.vhost(), message_id},
                   .if_missing = fmt::format("no trace of '{}'; only queues with x-track keep one",
                                             message_id)});
  if (api.as_json) {
    print_json(trace);
    return kExitOk;
  }
  std::vector<Row> rows{{"TIME", "EVENT", "QUEUE", "DETAILS"}};
  for (const json::value& event : trace.at("events").as_array()) {
    std::string details;
    for (const auto& [name, value] : event.as_object()) {
      if (name != "at" && name != "event" && name != "queue") {
        details += fmt::format("{}{}={}", details.empty() ? "" : " ", std::string_view(name),
                               name == "due_at" ? format_time(value) : text_at(event, name));
      }
    }
    rows.push_back(
        {format_time(event.at("at")), text_at(event, "event"), text_at(event, "queue"), details});
  }
  print_table(rows);
  print_copies(trace.at("copies").as_array());
  return kExitOk;
}

}  // namespace

Command peek_command() {
  auto peek = std::make_shared<Peek>();
  return with_api({.name = "peek",
                   .summary = "Show a queue's messages without changing them",
                   .examples = {"waybill peek mail --state scheduled",
                                "waybill peek mail --state parked --match order-4711 --json"},
                   .positionals = {peek->name_option()},
                   .options = {state_option(&peek->state),
                               match_option(&peek->match),
                               {"limit", integer(&peek->limit, 1), "How many at most"},
                               {"after", &peek->after, "Continue an earlier peek", "CURSOR"},
                               peek->kind_option()}},
                  [peek](const Api& api) { return peek_messages(api, *peek); });
}

Command parked_command() {
  auto holder = std::make_shared<Holder>();
  return with_api({.name = "parked",
                   .summary = "Count a queue's parked messages by reason and error",
                   .examples = {"waybill parked mail"},
                   .positionals = {holder->name_option()},
                   .options = {holder->kind_option()}},
                  [holder](const Api& api) { return show_summary(api, *holder); });
}

Command cancel_command() {
  auto holder = std::make_shared<Holder>();
  auto key = std::make_shared<std::string>();
  return with_api(
      {.name = "cancel",
       .summary = "Cancel a scheduled message by its key",
       .details = "Exits with 3 if nothing is held under the key.",
       .examples = {"waybill cancel reminders order-4711"},
       .positionals = {holder->name_option(), {"key", key.get(), "Its x-schedule-key", "", true}},
       .options = {holder->kind_option()}},
      [holder, key](const Api& api) {
        Call call = holder->call(api, "DELETE", {"scheduled", *key});
        call.if_missing = fmt::format("nothing is held in '{}' under '{}'", holder->name, *key);
        api.request(call);
        api.report({{"cancelled", *key}}, fmt::format("Cancelled '{}'.", *key));
        return kExitOk;
      });
}

Command trace_command() {
  auto id = std::make_shared<std::string>();
  return with_api({.name = "trace",
                   .summary = "Tell what became of a message",
                   .details = "Events are kept for queues with the argument x-track.",
                   .examples = {"waybill trace order-4711"},
                   .positionals = {{"message-id", id.get(), "Its message_id", "", true}}},
                  [id](const Api& api) { return show_trace(api, *id); });
}

}  // namespace waybill::cli
