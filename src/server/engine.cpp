#include "server/engine.h"

#include <algorithm>

#include "protocol/amqp091/conversation.h"
#include "protocol/amqp10/conversation.h"

namespace waybill::server {
namespace {

/// A header that is neither's is answered with that of AMQP 0-9-1.
std::unique_ptr<protocol::Conversation> detect_protocol(protocol::Connection& connection,
                                                        std::string_view input) {
  if (!amqp10::may_be_header(input))
    return std::make_unique<protocol::amqp091::Conversation>(connection);
  if (input.size() < amqp10::kSaslHeader.size()) return nullptr;
  return std::make_unique<protocol::amqp10::Conversation>(connection);
}

}  // namespace

Engine::Engine(const Environment& environment, const Limits& limits, const broker::Options& options,
               Time now)
    : started_at_(now.steady),
      broker_(environment.store, options, now.wall),
      sessions_(broker_, environment.ledger, limits, now.steady),
      connections_(sessions_, environment.workers, environment.passwords, environment.tokens,
                   detect_protocol) {}

Engine::~Engine() { sessions_.stop(); }

void Engine::set_time(Time now) {
  broker_.set_time(now.wall, floor<Duration>(now.steady - started_at_));
  sessions_.set_time(now.steady);
}

void Engine::commit_early(const Turn& turn) {
  if (!turn.syncs_early) return;
  broker_.store().commit(broker_.store_time());
  if (turn.after_commit) turn.after_commit();
}

Engine::Time Engine::turn(const Turn& turn) {
  broker::Scheduler& scheduler = broker_.scheduler();
  const bool in_trouble = !broker_.store().trouble().empty();
  sessions_.start_turn(in_trouble ? "the disk refuses writes" : turn.alarm, turn.memory_bytes);
  // The next sync starts, and the confirms of the last go out, before anything new is read.
  commit_early(turn);
  connections_.send_early();

  scheduler.run(broker::Stage::input, broker_.now());
  if (turn.after_input) turn.after_input();
  sessions_.seal_confirms();
  sessions_.review();
  // The sync runs while the deliveries are written.
  commit_early(turn);

  const bool had_returns = scheduler.has_tasks(broker::Stage::returns);
  broker_.run();
  // A client's next request may have been waiting for them.
  if (had_returns && !scheduler.has_tasks(broker::Stage::returns)) sessions_.ask_for_turn();
  sessions_.seal_confirms();
  if (turn.before_end) turn.before_end();
  connections_.flush();
  const WallTime next = std::max(broker_.end_turn(), broker_.now());
  const bool at_once = connections_.wants_turn() || sessions_.next_turn() <= sessions_.now();
  return {at_once ? broker_.now() : next, sessions_.next_turn()};
}

}  // namespace waybill::server
