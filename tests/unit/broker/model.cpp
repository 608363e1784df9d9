#include "model.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace waybill::model {
namespace {

constexpr Span kPublishIdWindow{70'000};

broker::Tries tries_after(const Rules& rules, broker::Tries tries, Return how) {
  if (!rules.limit() || is_without_requeue(how) || (how == Return::closed && rules.waits())) {
    return tries;
  }
  return {tries.attempts + (how != Return::nack || rules.nack_counts), tries.returns + 1U};
}

std::string publish_id_in(std::size_t queue, const Publish& publish) {
  return fmt::format("{}@{}", publish.publish_id, queue);
}

Return taken_as(const Rules& rules, Return how) {
  if (rules.rejects_by() != OnReject::retry) return how;
  if (how == Return::nack_without_requeue) return Return::nack;
  return how == Return::reject_without_requeue ? Return::reject : how;
}

}  // namespace

std::string name_of_holder(std::size_t holder) {
  if (holder == kDelayedExchange) return "later";
  return fmt::format("{}{}", holder % 2 == 0 ? "work" : "dead", holder / 2);
}

std::optional<std::size_t> Rules::limit() const {
  if (delivery_limit) return delivery_limit;
  if (!retry_schedule.empty()) return retry_schedule.size();
  return quorum || retry_min ? std::optional(20) : std::nullopt;
}

int Model::lane_of(const Message& message) const {
  const Rules& its = rules[message.holder];
  return its.quorum ? message.priority > 4 : std::min(message.priority, its.max_priority);
}

std::vector<const Model::Message*> Model::in_order(std::size_t holder, State state) const {
  std::vector<const Message*> found;
  for (const Message& message : messages_) {
    if (message.holder == holder && message.state == state && !message.tag) {
      found.push_back(&message);
    }
  }
  std::ranges::stable_sort(found, {}, [&](const Message* message) -> std::int64_t {
    if (state == State::scheduled) return ticks(message->due);
    return state == State::ready ? -lane_of(*message) : 0;
  });
  return found;
}

std::vector<std::string> Model::peek(std::size_t holder, State state) const {
  std::vector<std::string> items;
  for (const Message* message : in_order(holder, state)) {
    items.push_back(state == State::parked
                        ? fmt::format("{} {}", message->name, name_of(message->reason))
                        : fmt::format("{} #{} {}", message->name, message->tries.attempts,
                                      state == State::scheduled ? ticks(message->due) : 0));
  }
  return items;
}

std::vector<std::uint64_t> Model::unacked() const {
  std::vector<std::uint64_t> tags;
  for (const Message& message : messages_) {
    if (message.tag) tags.push_back(*message.tag);
  }
  std::ranges::sort(tags);
  return tags;
}

const Model::Message& Model::tagged(std::uint64_t tag) const {
  return *std::ranges::find(messages_, std::optional(tag), &Message::tag);
}

Model::Message Model::take(const Message& message) {
  const auto found = std::ranges::find(messages_, message.id, &Message::id);
  Message taken = std::move(*found);
  messages_.erase(found);
  taken.tag.reset();
  return taken;
}

void Model::put(Message message, std::size_t holder, State state) {
  message.id = ++last_id_;
  message.holder = holder;
  message.state = state;
  if (state == State::ready) {
    message.since = message.since.value_or(now);
    message.schedule_key.clear();
  }
  if (state != State::parked) last_with_key_[dedupe_key(holder, message)] = message.id;
  messages_.push_back(std::move(message));
}

/// As a message that is new to the queue.
void Model::enqueue(Message message, std::size_t queue) {
  const Span delay = std::exchange(message.delay, {}).value_or(Span{});
  message.durable = message.persistent || rules[queue].quorum;
  message.redelivered = false;
  message.tries = {};
  message.since.reset();
  message.meant_for.reset();
  message.due = now + delay;
  put(std::move(message), queue, delay > Span{} ? State::scheduled : State::ready);
}

void Model::park(Message message, Reason reason, Queues meant_for) {
  message.reason = reason;
  message.meant_for = meant_for;
  message.since = now;
  put(message, message.holder, State::parked);
}

bool Model::is_full(std::size_t queue) const {
  const Rules& its = rules[queue];
  return its.max_length && in_order(queue, State::ready).size() >= *its.max_length;
}

bool Model::turns_away(std::size_t queue, Source source) const {
  return is_full(queue) &&
         (source == Source::replay || rules[queue].overflow != Overflow::drop_head);
}

std::string Model::dedupe_key(std::size_t queue, const Message& message) const {
  const Dedupe kind = rules[queue].dedupe;
  const bool by_id = kind == Dedupe::window && message.dedupe_key.empty();
  const std::string& key = by_id ? message.message_id : message.dedupe_key;
  return kind == Dedupe::none || key.empty() ? "" : name_of_holder(queue) + key;
}

void Model::set_clock(WallTime time) {
  for (auto& [name, key] : keys_) key.lapsed |= key.until <= now;
  now = time;
}

bool Model::remembers(const std::string& key) const {
  const auto found = keys_.find(key);
  if (found == keys_.end() || found->second.until <= now) return false;
  if (found->second.lapsed) throw Undecided();
  return true;
}

bool Model::is_duplicate(std::size_t queue, const Message& message) const {
  const std::string key = dedupe_key(queue, message);
  if (key.empty()) return false;
  if (rules[queue].dedupe != Dedupe::presence) return remembers(key);
  const bool present = std::ranges::any_of(messages_, [&](const Message& other) {
    return other.holder == queue && other.state != State::parked && dedupe_key(queue, other) == key;
  });
  // Of several messages with one key, which moves can bring about, only the last is sure to count.
  if (present && std::ranges::count(messages_, last_with_key_.at(key), &Message::id) == 0) {
    throw Undecided();
  }
  return present;
}

bool Model::cancel(std::size_t holder, const std::string& key, Outcome& outcome) {
  for (const Message* held : in_order(holder, State::scheduled)) {
    if (key.empty() || held->schedule_key != key) continue;
    outcome.durable |= take(*held).durable;
    return true;
  }
  return false;
}

void Model::offer(Message message, std::size_t queue, Source source, Outcome& outcome) {
  const Rules& its = rules[queue];
  const bool dedupes = source <= Source::delayed_exchange;
  const bool durable = message.persistent || its.quorum;
  if (source == Source::publisher && remembers(publish_id_in(queue, message))) {
    outcome.durable = true;
  } else if (dedupes && is_duplicate(queue, message)) {
    outcome.nacked |= its.dedupe == Dedupe::presence;
    outcome.durable = true;
  } else if (message.delay.value_or(Span{}) == Span{} && turns_away(queue, source)) {
    outcome.nacked = outcome.met_full_queue = true;
    if (its.overflow != Overflow::reject_publish_dlx || !its.dead_letters ||
        source == Source::replay || message.meant_for.any()) {
      outcome.refused.set(queue);
      return;
    }
    message.holder = queue;
    message.durable = durable;
    dead_letter(message, Reason::maxlen);
  } else {
    if (message.delay) cancel(queue, message.schedule_key, outcome);
    const std::string key = dedupe_key(queue, message);
    if (dedupes && !key.empty()) keys_[key] = {now + its.dedupe_span, now};
    outcome.durable |= durable;
    outcome.stored.set(queue);
    enqueue(message, queue);
  }
}

Outcome Model::send(const Message& message, Queues queues, Source source) {
  Outcome outcome{queues.any()};
  for (std::size_t queue = 0; queue < kQueues; ++queue) {
    if (queues[queue]) offer(message, queue, source, outcome);
  }
  return outcome;
}

Outcome Model::publish(const Publish& publish) {
  if (remembers(publish.publish_id)) return {.routed = true, .durable = true};
  const Queues queues = publish.queues & (publish.via_delayed_exchange ? delayed_route : ~Queues());
  Message message{publish};
  Outcome outcome;
  if (publish.via_delayed_exchange && (publish.cancel || publish.exchange_delay)) {
    outcome.routed = cancel(kDelayedExchange, publish.schedule_key, outcome);
  }
  if (publish.cancel) {
    for (std::size_t queue = 0; queue < kQueues; ++queue) {
      outcome.routed |= queues[queue] && cancel(queue, publish.schedule_key, outcome);
    }
  } else if (publish.via_delayed_exchange && publish.exchange_delay > Span{}) {
    message.due = now + *publish.exchange_delay;
    message.durable = outcome.routed = outcome.durable = true;
    put(message, kDelayedExchange, State::scheduled);
  } else {
    outcome = send(message, queues, Source::publisher);
  }
  const bool returned = publish.mandatory && !outcome.routed;
  if (returned) said.push_back("returned " + publish.name);
  if (!publish.publish_id.empty() && !returned && !outcome.nacked) {
    keys_[publish.publish_id] = {now + kPublishIdWindow};
    outcome.durable = true;
  }
  for (std::size_t queue = 0; queue < kQueues; ++queue) {
    if (publish.publish_id.empty() || !outcome.nacked || !outcome.stored[queue]) continue;
    keys_[publish_id_in(queue, publish)] = {now + kPublishIdWindow};
    outcome.durable = true;
  }
  drop_heads();
  return outcome;
}

/// Returns why it has to be parked, if it has.
Reason Model::send_dead_letter(const Message& message, Source source) {
  const std::size_t to = message.holder ^ 1U;
  const bool routes = rules[message.holder].dead_letters && dead_letter_route[to];
  if (!routes && message.meant_for.none()) return Reason::unroutable;
  for (const auto& [queue, reason] : message.deaths) {
    if (reason == Reason::rejected) break;
    if (queue == to) return Reason::cycle;
  }
  const bool refused = send(message, Queues().set(to), source).refused.any();
  return refused ? Reason::refused : Reason::none;
}

void Model::dead_letter(Message message, Reason reason) {
  if (!rules[message.holder].dead_letters) {
    const bool parks = rules[message.holder].rejects_by() == OnReject::park;
    if (reason == Reason::delivery_limit || (reason == Reason::rejected && parks)) {
      park(message, reason);
    }
    return;
  }
  std::erase(message.deaths, std::pair(message.holder, reason));
  message.deaths.insert(message.deaths.begin(), {message.holder, reason});
  message.expiration = message.delay = std::nullopt;
  message.meant_for.reset();
  const Reason failure = send_dead_letter(message, Source::dead_letter);
  if (failure == Reason::none) return;
  park(message, failure, Queues().set(message.holder ^ 1U, failure == Reason::refused));
}

void Model::drop_heads() {
  for (std::size_t queue = 0; queue < kQueues; ++queue) {
    const Rules& its = rules[queue];
    while (its.max_length && its.overflow == Overflow::drop_head) {
      auto ready = in_order(queue, State::ready);
      if (ready.size() <= *its.max_length) break;
      if (its.quorum) std::ranges::stable_sort(ready, {}, [&](auto* at) { return lane_of(*at); });
      ++heads_dropped;
      dead_letter(take(*ready.front()), Reason::maxlen);
    }
  }
}

bool Model::deliver(std::size_t queue, std::optional<std::uint64_t> tag) {
  const auto ready = in_order(queue, State::ready);
  if (ready.empty()) return false;
  const auto normal = std::ranges::find(ready, 0, [&](auto* at) { return lane_of(*at); });
  const Message* next = high_in_a_row_[queue] >= 2 && normal != ready.end() ? *normal : ready[0];
  if (rules[queue].quorum) high_in_a_row_[queue] = lane_of(*next) * (high_in_a_row_[queue] + 1);

  std::string& text = said.emplace_back(next->name);
  if (next->redelivered) text += " again";
  if (next->redelivered && (rules[queue].limit() || next->tries.attempts > 0)) {
    text += fmt::format(" #{}", next->tries.attempts);
  }
  for (const auto& [where, reason] : next->deaths) {
    text += fmt::format(" {}/{}", name_of_holder(where), name_of(reason));
  }
  const auto message = std::ranges::find(messages_, next->id, &Message::id);
  message->tag = tag;
  message->redelivered = true;
  if (!tag) messages_.erase(message);
  return true;
}

void Model::ack(const std::vector<std::uint64_t>& tags) {
  for (const auto tag : tags) take(tagged(tag));
}

void Model::give_back(const std::vector<std::uint64_t>& tags, Return asked) {
  std::vector<std::uint64_t> moving;
  for (const auto tag : tags) {
    Message& message = *std::ranges::find(messages_, std::optional(tag), &Message::tag);
    const Rules& its = rules[message.holder];
    const Return how = taken_as(its, asked);
    const broker::Tries tries = tries_after(its, message.tries, how);
    const bool spent = std::exchange(message.tries, tries) != tries && tries.attempts > its.limit();
    message.reason = spent ? Reason::delivery_limit : Reason::none;
    if (is_without_requeue(how) || spent || deadline_of(message) <= now ||
        (its.waits() && how != Return::closed)) {
      moving.push_back(tag);
    } else {
      message.tag.reset();
    }
  }
  drop_heads();
  for (const auto tag : moving) {
    const Return how = taken_as(rules[tagged(tag).holder], asked);
    move_back(take(tagged(tag)), how);
    drop_heads();
  }
}

void Model::move_back(Message message, Return how) {
  const Rules& its = rules[message.holder];
  if (is_without_requeue(how)) {
    keys_.erase(dedupe_key(message.holder, message));
    return dead_letter(message, Reason::rejected);
  }
  if (message.reason != Reason::none) return dead_letter(message, message.reason);
  if (deadline_of(message) <= now) return dead_letter(message, Reason::expired);
  const std::size_t returns = message.tries.returns;
  const Span wait = its.retry_min
                        ? *its.retry_min * std::min<Span::rep>(returns, 3)
                        : its.retry_schedule[std::min(returns, its.retry_schedule.size()) - 1];
  message.due = std::min(now + wait, deadline_of(message));
  put(message, message.holder, State::scheduled);
}

void Model::purge(std::size_t queue) {
  messages_.remove_if([queue](const Message& message) {
    return message.holder == queue && message.state != State::parked && !message.tag;
  });
}

bool Model::replay(const Message& parked) {
  if (parked.holder == kDelayedExchange) {
    const Queues queues = parked.meant_for.any() ? parked.meant_for : parked.queues & delayed_route;
    const Queues refused = send(parked, queues, Source::replay).refused;
    if (refused == queues) return false;
    if (refused.any()) park(parked, Reason::refused, refused);
    take(parked);
    return refused.none();
  }
  if (parked.reason == Reason::delivery_limit || parked.reason == Reason::rejected) {
    if (is_full(parked.holder)) return false;
    enqueue(parked, parked.holder);
  } else if (send_dead_letter(parked, Source::replay) != Reason::none) {
    return false;
  }
  take(parked);
  return true;
}

void Model::discard(const Message& parked) {
  const auto key = keys_.find(dedupe_key(parked.holder, parked));
  if (key == keys_.end() || parked.reason == Reason::rejected) return;
  if (key->second.until <= now) return;
  if (key->second.recorded <= parked.since) keys_.erase(key);
}

std::uint64_t Model::act(std::size_t holder, broker::Action action) {
  const bool dead_letters = action == broker::Action::replay_dead_letters;
  std::uint64_t count = 0;
  for (const Message* message : in_order(holder, dead_letters ? State::ready : State::parked)) {
    if (action == broker::Action::replay) {
      count += replay(*message);
    } else if (!dead_letters || !is_full(holder ^ 1U)) {
      const Message taken = take(*message);
      dead_letters ? enqueue(taken, holder ^ 1U) : discard(taken);
      ++count;
    }
    drop_heads();
  }
  return count;
}

WallTime Model::deadline_of(const Message& message) const {
  WallTime deadline = kNever;
  for (const auto& span : {message.expiration, rules[message.holder].ttl}) {
    if (span && message.since) deadline = std::min(deadline, *message.since + *span);
  }
  return deadline;
}

WallTime Model::due_of(const Message& message) const {
  if (message.state == State::scheduled) return message.due;
  if (message.state == State::ready) return message.tag ? kNever : deadline_of(message);
  const auto& ttl = rules[message.holder].parked_ttl;
  const bool oldest = ttl && in_order(message.holder, State::parked).front() == &message;
  return oldest ? *message.since + *ttl : kNever;
}

const Model::Message* Model::first_due() const {
  const auto first = std::ranges::min_element(messages_, {}, [&](auto& at) { return due_of(at); });
  return first == messages_.end() ? nullptr : &*first;
}

WallTime Model::next_due() const { return first_due() ? due_of(*first_due()) : kNever; }

void Model::fire(Message message) {
  if (message.state == State::parked) return discard(message);
  if (message.holder == kDelayedExchange) {
    const Outcome outcome = send(message, message.queues & delayed_route, Source::delayed_exchange);
    if (!outcome.routed) park(message, Reason::unroutable);
    if (outcome.refused.any()) park(message, Reason::refused, outcome.refused);
  } else if (deadline_of(message) <= now) {
    dead_letter(message, Reason::expired);
  } else {
    put(message, message.holder, State::ready);
  }
}

void Model::settle() {
  for (drop_heads(); next_due() <= now; drop_heads()) {
    ++timers_fired;
    fire(take(*first_due()));
  }
}

void Model::restart(bool clean) {
  messages_.remove_if([](const Message& message) { return !message.durable; });
  for (Message& message : messages_) {
    message.tag.reset();
    message.redelivered |= !clean && message.state == State::ready;
  }
  high_in_a_row_ = {};
}

}  // namespace waybill::model
