// Discarding, moving, releasing and replaying messages.

#include "broker/inspection/actions.h"
#include "broker/streams/request.h"

#include <algorithm>
#include <functional>

#include "admin/call.h"
#include "admin/choice.h"
#include "admin/message_json.h"
#include "session/rights.h"

namespace waybill::admin {
namespace {

using access::Access;
using broker::Action;
using broker::State;

json::object body_of_action(const Call& call, Action action) {
  // A choice that is made in the wrong place must not turn into all messages.
  if (!call.request.query.empty()) {
    throw bad_request("unknown parameter '{}'; the body chooses the messages",
                      call.request.query.front().first);
  }
  std::vector<std::string_view> known{"ids", "match", "reason", "error", "group", "failed"};
  if (action == Action::move) known.emplace_back("to");
  if (action == Action::replay) known.insert(known.end(), {"payload", "payload_encoding"});
  return call.body_with_only(known);
}

/// Returns how many of the ids cannot be one. Null is refused, as it might have been a choice.
std::uint64_t read_choice(const json::object& body, broker::ActionRequest& request) {
  request.choice.filter = filter_from(body, request.state);
  if (body.contains("ids") && (body.contains("match") || request.choice.filter)) {
    throw bad_request("'ids' cannot go together with 'match' or another choice");
  }
  if (body.contains("match")) {
    request.choice.match = checked_match(Fields(body).long_text("match", ""));
  }
  if (!body.contains("ids")) return 0;
  if (!body.at("ids").is_array()) throw bad_request("'ids' must be a list");
  std::uint64_t malformed = 0;
  broker::MessageIds ids;
  for (const json::value& id : body.at("ids").get_array()) {
    if (const auto number = whole_number(id); number > 0) {
      ids.push_back(static_cast<broker::MessageId>(*number));
    } else {
      ++malformed;
    }
  }
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  request.choice.ids = std::make_shared<const broker::MessageIds>(std::move(ids));
  return malformed;
}

std::optional<store::BodyBuffer> edited_payload(const Call& call, const json::object& body) {
  if (!body.contains("payload") && !body.contains("payload_encoding")) return std::nullopt;
  const Fields fields(body);
  if (fields.list("ids").size() != 1) throw bad_request("'payload' needs exactly one id in 'ids'");
  store::BodyBuffer payload = payload_from(call, fields);
  or_refuse(
      session::check_body_size(payload.view().size(), call.node.server.limits().message_bytes_max));
  return payload;
}

broker::ObjectId target_of_move(const Call& call, const broker::Holder& from,
                                const std::string& name) {
  broker::Vhost& vhost = call.vhost();
  or_refuse(
      session::Rights(vhost, call.user.identity()).check(Access::write, broker::Kind::queue, name));
  const broker::Queue* to = vhost.find_queue(name);
  if (to == nullptr) {
    throw refusal_of({broker::Fault::not_found, "no " + vhost.label(broker::Kind::queue, name)});
  }
  if (to == &from) throw bad_request("'to' must be another queue");
  return to->id();
}

/// A dead letter's headers may be its publisher's, so it goes only where the user could send it.
bool may_send_to(const Call& call, const broker::Holder& to, std::string_view routing_key) {
  const session::Rights rights(to.vhost(), call.user.identity());
  if (!rights.check(Access::write, to.kind(), to.name())) return false;
  if (to.kind() == broker::Kind::queue) return true;
  const auto& exchange = static_cast<const broker::Exchange&>(to);
  return session::check_publishable(exchange) &&
         rights.check_topic(Access::write, exchange, routing_key);
}

broker::Holder& holder_to_act_on(const Call& call, Action action, State state) {
  call.require(Access::write);
  // These are refused for an exclusive queue, as a get or a purge is.
  const bool consumes = state == State::ready && action != Action::replay_dead_letters;
  return consumes && call.kind() == broker::Kind::queue ? call.consumable_queue()
                                                        : call.readable_holder();
}

http::Response act_on_messages(const Call& call, Action action, State state) {
  const json::object body = body_of_action(call, action);
  broker::ActionRequest request{action, state};
  const std::uint64_t malformed = read_choice(body, request);
  const std::string to = action == Action::move ? Fields(body).name("to") : "";
  if (action == Action::move && to.empty()) throw bad_request("'to' must name a queue");
  std::optional<store::BodyBuffer> payload = edited_payload(call, body);
  if (payload) {
    const std::string_view bytes = payload->view();
    request.body = {static_cast<std::uint32_t>(bytes.size()), bytes, {}, &*payload};
  }
  request.may_write = std::bind_front(may_send_to, std::cref(call));

  broker::Acted acted;
  const auto start = [&](const Core::Done& done) {
    broker::Holder& holder = holder_to_act_on(call, action, state);
    if (state == State::ready) or_refuse(check_not_stream(holder, "taking messages out"));
    if (action == Action::move) request.to = target_of_move(call, holder, to);
    broker::act(holder, std::move(request), [&acted, done](const broker::Acted& outcome) {
      acted = outcome;
      done();
    });
  };
  call.core.await_change(
      start, action == Action::discard ? Core::Change::frees_space : Core::Change::ordinary);

  if (malformed > 0) acted.skipped[broker::Skip::unknown] += malformed;
  json::object skipped;
  for (const auto& [reason, count] : acted.skipped) skipped[name_of(reason)] = count;
  return json_response(json::object{{"count", acted.count}, {"skipped", std::move(skipped)}});
}

template <Action action, State state>
http::Response act_on(const Call& call) {
  return act_on_messages(call, action, state);
}

}  // namespace

Endpoints action_endpoints() {
  using enum Action;
  using enum State;
  using enum Role;
  return {
      {"POST", "queues/{vhost}/{queue}/ready/discard", management, act_on<discard, ready>},
      {"POST", "queues/{vhost}/{queue}/scheduled/discard", management, act_on<discard, scheduled>},
      {"POST", "queues/{vhost}/{queue}/parked/discard", management, act_on<discard, parked>},
      {"POST", "queues/{vhost}/{queue}/ready/move", management, act_on<move, ready>},
      {"POST", "queues/{vhost}/{queue}/scheduled/move", management, act_on<move, scheduled>},
      {"POST", "queues/{vhost}/{queue}/parked/move", management, act_on<move, parked>},
      {"POST", "queues/{vhost}/{queue}/scheduled/release", management, act_on<release, scheduled>},
      {"POST", "queues/{vhost}/{queue}/parked/replay", management, act_on<replay, parked>},
      {"POST", "queues/{vhost}/{queue}/dead-letters/replay", management,
       act_on<replay_dead_letters, ready>},
      {"POST", "exchanges/{vhost}/{exchange}/ready/discard", management, act_on<discard, ready>},
      {"POST", "exchanges/{vhost}/{exchange}/scheduled/discard", management,
       act_on<discard, scheduled>},
      {"POST", "exchanges/{vhost}/{exchange}/parked/discard", management, act_on<discard, parked>},
      {"POST", "exchanges/{vhost}/{exchange}/ready/move", management, act_on<move, ready>},
      {"POST", "exchanges/{vhost}/{exchange}/scheduled/move", management, act_on<move, scheduled>},
      {"POST", "exchanges/{vhost}/{exchange}/parked/move", management, act_on<move, parked>},
      {"POST", "exchanges/{vhost}/{exchange}/scheduled/release", management,
       act_on<release, scheduled>},
      {"POST", "exchanges/{vhost}/{exchange}/parked/replay", management, act_on<replay, parked>},
  };
}

}  // namespace waybill::admin
