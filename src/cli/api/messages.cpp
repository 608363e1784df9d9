// The commands that look at, and act on, the messages of a queue or delayed exchange.

#include <boost/json/serialize.hpp>
#include <future>
#include <map>
#include <memory>

#include "cli/api/api.h"
#include "cli/api/commands.h"
#include "cli/api/terminal.h"
#include "cli/api/values.h"
#include "cli/framework/output.h"

namespace waybill::cli {
namespace {

constexpr std::size_t kPeekPageItems = 500;
constexpr std::size_t kPayloadPreviewBytes = 60;

struct Holder {
  std::string name;
  bool is_exchange = false;

  [[nodiscard]] Option name_option() { return {"queue", &name, "The queue's name", "", true}; }
  [[nodiscard]] Option kind_option() {
    return {"exchange", &is_exchange, "The name is that of a delayed exchange"};
  }

  [[nodiscard]] Call call(const Api& api, std::string method,
                          const std::vector<std::string>& rest) const {
    Call made{.method = std::move(method),
              .path = {is_exchange ? "exchanges" : "queues", api.vhost(), name},
              .if_missing = fmt::format("no {} '{}' in vhost '{}'",
                                        is_exchange ? "exchange" : "queue", name, api.vhost())};
    made.path.insert(made.path.end(), rest.begin(), rest.end());
    return made;
  }
};

struct Peek : Holder {
  std::string state = "ready";
  std::size_t limit = 20;
  std::string after;
};

void print_peeked(const json::array& items, const std::string& state) {
  std::vector<Row> rows{{"ID", "MESSAGE_ID", "DELIVERIES", "PAYLOAD"}};
  const auto add_columns = [&](Row cells) {
    rows.back().insert(rows.back().end() - 1, cells.begin(), cells.end());
  };
  if (state != "ready") {
    add_columns(state == "parked" ? Row{"PARKED", "REASON"} : Row{"DUE", "KEY"});
  }
  for (const json::value& item : items) {
    const auto bytes = item.at("payload_bytes").to_number<std::size_t>();
    const std::string payload =
        item.at("payload_encoding") == "base64"
            ? fmt::format("({} bytes, not text)", bytes)
            : text_at(item, "payload") + (bytes > kPayloadPreviewBytes ? "..." : "");
    rows.push_back({text_at(item, "id"), text_at(item, "message_id"),
                    text_at(item, "delivery_count"), payload});
    if (state == "parked") {
      add_columns({format_time(item.at("parked_at")), text_at(item, "reason")});
    } else if (state == "scheduled") {
      add_columns({format_time(item.at("due_at")), text_at(item, "schedule_key")});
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
    if (!api.as_json) {
      call.query.emplace_back("truncate", std::to_string(kPayloadPreviewBytes));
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

struct Selection : Holder {
  std::vector<std::string> ids;
  bool dead_letters = false;
  bool yes = false;

  [[nodiscard]] std::vector<Option> positionals() {
    return {name_option(), {"ids", &ids, "Ids that peek shows; all messages if there are none"}};
  }
};

std::string_view explain_skip(std::string_view reason) {
  static const std::map<std::string_view, std::string_view> explanations{
      {"full", "the queue is full"},
      {"unroutable", "no route, or no right to write there"},
      {"unknown", "no such id"},
      {"not_dead_letter", "not a dead letter"}};
  const auto found = explanations.find(reason);
  return found != explanations.end() ? found->second : reason;
}

int act_on(const Api& api, const Selection& chosen, const std::string& action, const char* done) {
  Call call = chosen.call(api, "POST", {chosen.dead_letters ? "dead-letters" : "parked", action});
  const json::array ids(chosen.ids.begin(), chosen.ids.end());
  call.body = ids.empty() ? "{}" : serialize(json::object{{"ids", ids}});

  auto running = std::async(std::launch::async, [&] { return api.request(call); });
  for (Progress progress;
       running.wait_for(std::chrono::milliseconds(250)) != std::future_status::ready;) {
    if (progress.due()) {
      const char* left = chosen.dead_letters ? "messages_ready" : "messages_parked";
      progress.show(text_at(api.request(chosen.call(api, "GET", {})), left) + " left");
    }
  }
  const json::value answer = running.get();
  const auto count = answer.at("count").to_number<std::size_t>();
  std::string sentence = fmt::format("{} {} message{}.", done, count, count == 1 ? "" : "s");
  const json::object& skipped = answer.at("skipped").as_object();
  for (const auto& [reason, number] : skipped) {
    sentence += fmt::format(" Skipped {}: {}.", serialize(number), explain_skip(reason));
  }
  api.report(answer, sentence);
  return skipped.empty() ? kExitOk : kExitFailed;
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
  return kExitOk;
}

}  // namespace

Command peek_command() {
  auto peek = std::make_shared<Peek>();
  return with_api(
      {.name = "peek",
       .summary = "Show a queue's messages without changing them",
       .examples = {"waybill peek mail --state scheduled",
                    "waybill peek mail --state parked --json"},
       .positionals = {peek->name_option()},
       .options = {{"state", choice(&peek->state, {"ready", "scheduled", "parked"}), "Which ones"},
                   {"limit", integer(&peek->limit, 1), "How many at most"},
                   {"after", &peek->after, "Continue an earlier peek", "CURSOR"},
                   peek->kind_option()}},
      [peek](const Api& api) { return peek_messages(api, *peek); });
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

Command replay_command() {
  auto chosen = std::make_shared<Selection>();
  return with_api({.name = "replay",
                   .summary = "Send parked messages, or dead letters, on their way again",
                   .examples = {"waybill replay mail", "waybill replay mail 17 23",
                                "waybill replay mail.dead --dead-letters"},
                   .positionals = chosen->positionals(),
                   .options = {{"dead-letters", &chosen->dead_letters,
                                "Move the queue's ready messages back to where each last died"},
                               chosen->kind_option()}},
                  [chosen](const Api& api) { return act_on(api, *chosen, "replay", "Replayed"); });
}

Command discard_command() {
  auto chosen = std::make_shared<Selection>();
  return with_api(
      {.name = "discard",
       .summary = "Delete parked messages for good",
       .examples = {"waybill discard mail 17 23", "waybill discard mail --yes"},
       .positionals = chosen->positionals(),
       .options = {{"yes", &chosen->yes, "Do not ask at a terminal before discarding all"},
                   chosen->kind_option()}},
      [chosen](const Api& api) {
        if (chosen->ids.empty() && !chosen->yes &&
            !agrees(fmt::format("Discard all parked messages of '{}'?", chosen->name))) {
          return fail("nothing was discarded");
        }
        return act_on(api, *chosen, "discard", "Discarded");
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
