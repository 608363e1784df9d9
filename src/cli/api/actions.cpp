// The commands that discard, move, release and replay messages.

#include <boost/json/serialize.hpp>
#include <future>
#include <map>
#include <memory>

#include "base/base64.h"
#include "cli/api/commands.h"
#include "cli/api/holder.h"
#include "cli/api/terminal.h"
#include "cli/framework/output.h"

namespace waybill::cli {
namespace {

struct Selection : Holder {
  std::string state = "parked";
  std::vector<std::string> ids;
  std::optional<std::string> match;

  [[nodiscard]] std::vector<Option> positionals() {
    return {name_option(),
            {"ids", &ids, "Ids that peek shows; without these or --match, all messages"}};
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

/// `body` has the action's own fields.
int act_on(const Api& api, const Selection& chosen, const std::string& action, const char* done,
           json::object body = {}) {
  if (chosen.match && !chosen.ids.empty()) return fail_usage("give either ids or --match");
  if (chosen.match == "") return fail_usage("--match must not be empty");
  if (chosen.match) body["match"] = *chosen.match;
  if (!chosen.ids.empty()) body["ids"] = json::array(chosen.ids.begin(), chosen.ids.end());
  Call call = chosen.call(api, "POST", {chosen.state, action});
  call.body = serialize(body);

  auto running = std::async(std::launch::async, [&] { return api.request(call); });
  for (Progress progress;
       running.wait_for(std::chrono::milliseconds(250)) != std::future_status::ready;) {
    if (progress.due()) {
      const std::string left =
          "messages_" + (chosen.state == "dead-letters" ? "ready" : chosen.state);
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

struct Replay : Selection {
  bool dead_letters = false;
  std::optional<std::string> payload_file;
};

int replay_messages(const Api& api, Replay replay) {
  if (replay.dead_letters) replay.state = "dead-letters";
  json::object edit;
  if (replay.payload_file) {
    if (replay.ids.size() != 1 || replay.dead_letters) {
      return fail_usage("--payload-file needs the id of one parked message");
    }
    edit = {{"payload", to_base64(read_input(*replay.payload_file))},
            {"payload_encoding", "base64"}};
  }
  return act_on(api, replay, "replay", "Replayed", std::move(edit));
}

}  // namespace

Command replay_command() {
  auto replay = std::make_shared<Replay>();
  return with_api(
      {.name = "replay",
       .summary = "Send parked messages, or dead letters, on their way again",
       .examples = {"waybill replay mail", "waybill replay mail --match timeout",
                    "waybill replay mail 17 --payload-file corrected.json",
                    "waybill replay mail.dead --dead-letters"},
       .positionals = replay->positionals(),
       .options = {match_option(&replay->match),
                   {"payload-file", &replay->payload_file,
                    "Replace the body of one message with this file, or standard input for -",
                    "FILE"},
                   {"dead-letters", &replay->dead_letters,
                    "Move the queue's ready messages back to the queues that gave them up"},
                   replay->kind_option()}},
      [replay](const Api& api) { return replay_messages(api, *replay); });
}

Command discard_command() {
  auto chosen = std::make_shared<Selection>();
  auto yes = std::make_shared<bool>();
  return with_api(
      {.name = "discard",
       .summary = "Delete messages for good",
       .examples = {"waybill discard mail 17 23",
                    "waybill discard mail --state scheduled --match acme --yes"},
       .positionals = chosen->positionals(),
       .options = {state_option(&chosen->state),
                   match_option(&chosen->match),
                   {"yes", yes.get(), "Do not ask at a terminal before discarding without ids"},
                   chosen->kind_option()}},
      [chosen, yes](const Api& api) {
        if (chosen->ids.empty() && !*yes &&
            !agrees(fmt::format("Discard all {} messages of '{}'{}?", chosen->state, chosen->name,
                                chosen->match ? " that match" : ""))) {
          return fail("nothing was discarded");
        }
        return act_on(api, *chosen, "discard", "Discarded");
      });
}

Command move_command() {
  auto chosen = std::make_shared<Selection>();
  auto to = std::make_shared<std::string>();
  return with_api({.name = "move",
                   .summary = "Move messages to another queue, where they are ready",
                   .examples = {"waybill move mail --to mail.later",
                                "waybill move mail --state ready --match acme --to mail.acme"},
                   .positionals = chosen->positionals(),
                   .options = {{"to", to.get(), "The queue that gets them", "QUEUE", true},
                               state_option(&chosen->state),
                               match_option(&chosen->match),
                               chosen->kind_option()}},
                  [chosen, to](const Api& api) {
                    return act_on(api, *chosen, "move", "Moved", {{"to", *to}});
                  });
}

Command release_command() {
  auto chosen = std::make_shared<Selection>();
  chosen->state = "scheduled";
  return with_api({.name = "release",
                   .summary = "Let scheduled messages fall due now",
                   .details = "A recurring message runs once more, and keeps its schedule.",
                   .examples = {"waybill release mail", "waybill release mail --match order-4711"},
                   .positionals = chosen->positionals(),
                   .options = {match_option(&chosen->match), chosen->kind_option()}},
                  [chosen](const Api& api) { return act_on(api, *chosen, "release", "Released"); });
}

}  // namespace waybill::cli
