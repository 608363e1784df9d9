#include "broker/groups/groups.h"

#include "broker/broker.h"
#include "broker/definitions.h"

namespace waybill::broker {
namespace {

/// All of a rule that its index depends on.
std::string index_form(const GroupRule& rule) {
  return (rule.holds() ? "hold " : "continue ") + rule.by->text();
}

bool has_no_message(const Queue& queue) {
  return queue.ready().count + queue.unacked().count + queue.scheduled().tally().count +
             queue.parked().tally().count ==
         0;
}

}  // namespace

void Groups::update(Queue& queue, std::unique_ptr<Groups>& groups) {
  const GroupRule& rule = queue.settings().groups;
  if (!rule.by) return remove(queue, groups);
  if (!groups) {
    const auto stored = Definitions::grouping_of(queue);
    if (!stored || stored->form != index_form(rule)) return regroup(queue, groups);
    groups = std::make_unique<Groups>(queue, stored->id, true);
  } else if (index_form(groups->rule_) != index_form(rule)) {
    regroup(queue, groups);
  } else if (std::exchange(groups->rule_, rule) != rule) {
    groups->start_over();
  }
}

void Groups::regroup(Queue& queue, std::unique_ptr<Groups>& groups) {
  remove(queue, groups);
  groups = std::make_unique<Groups>(queue, queue.broker().registry().new_id(), false);
}

void Groups::remove(Queue& queue, std::unique_ptr<Groups>& groups) {
  if (groups) {
    groups->index_.close();
    groups->turns_.close();
    groups.reset();
    queue.dispatcher().wake();
  } else if (const auto stored = Definitions::grouping_of(queue)) {
    GroupIndex(queue.store(), stored->id).close();
  }
  Definitions::save_grouping(queue, std::nullopt);
}

Groups::Groups(Queue& queue, ObjectId id, bool is_complete)
    : queue_(queue),
      rule_(queue.settings().groups),
      index_(queue.store(), id),
      regrouping_(
          queue,
          [this](const Row& row, const Message& message, bool is_taken) {
            add(row, message, message.parsed(), is_taken);
          },
          [this] { on_regrouped(); }) {
  queue.store().meter().add(cost::kObject);
  if (is_complete) {
    sweep_.start(true);
  } else {
    // Without a form, the next start drops it and begins again.
    Definitions::save_grouping(queue, {{id, ""}});
    regrouping_.start();
  }
}

void Groups::on_regrouped() {
  Definitions::save_grouping(queue_, {{index_.id(), index_form(rule_)}});
  const bool owes_offers = sweep_.owes_offers();
  if (!owes_offers) turns_.set_all_known();
  sweep_.start(owes_offers);
  queue_.dispatcher().wake();
}

void Groups::start_over() {
  turns_.start_over(false);
  sweep_.start(true);
  // The sweep has to see the whole index, so it starts again when that is there.
  if (is_regrouping()) sweep_.cancel();
  queue_.dispatcher().wake();
}

GroupKey Groups::key_of(const Message& message, const amqp::Properties& properties) const {
  std::string digits;
  const std::string_view key = rule_.by->key_in(message, properties, digits);
  if (key.empty()) return kNoGroupKey;
  const GroupKey hash = hash_key(queue_.id(), KeySpace::groups, key).low;
  return hash == kNoGroupKey ? hash + 1 : hash;
}

std::optional<Part> Groups::part_of(const Row& row, const Message& message) const {
  if (is_lane(area_of(row.list))) {
    const bool is_replay = message.notes.first_id != MessageId{};
    const bool keeps_place = message.has(Message::kRedelivered) || (is_replay && rule_.holds());
    return keeps_place ? Part::returned : Part::ready;
  }
  if (area_of(row.list) == Area::scheduled && row.stamp != 0) return Part::retrying;
  // One that expired or was dropped before any consumer had it was never out.
  const bool was_out = message.notes.first_id != MessageId{} ||
                       message.parked_for == Reason::rejected ||
                       message.parked_for == Reason::delivery_limit;
  if (area_of(row.list) == Area::parked && was_out && rule_.holds()) return Part::held;
  return std::nullopt;
}

void Groups::add(const Row& row, const Message& message, const amqp::Properties& properties,
                 bool is_taken) {
  const auto part = part_of(row, message);
  if (!part) return;
  const GroupKey key = key_of(message, properties);
  if (is_out(*part) && key == kNoGroupKey) return;
  if (part == Part::held) sweep_.on_holding(key);
  const MessageId order = part == Part::returned ? message.notes.first_id : row.id;
  if (is_taken) turns_.outstanding().add(row.id, {key, static_cast<std::int64_t>(order), *part});
  turns_.add(*part, key, index_.add(*part, key, row), order);
}

void Groups::on_added(const Row& row, const Message& message, const amqp::Properties& properties) {
  add(row, message, properties, false);
  if (turns_.is_stale() && sweep_.is_done()) start_over();
}

void Groups::on_removed(const Row& row, const Message& message) {
  // There is no telling which key it had.
  if (message.damaged) return start_over();
  const auto part = part_of(row, message);
  const GroupKey key = part ? key_of(message, message.parsed()) : kNoGroupKey;
  if (key == kNoGroupKey) return;
  if (part == Part::held) sweep_.on_released(key);
  turns_.remove_away(*part, key, row.id);
}

void Groups::on_settled(const Row& row, bool requeued) {
  turns_.settle(row, requeued);
  // From here on no key has to be looked up.
  if (!turns_.remembers_all() && has_no_message(queue_)) turns_.start_over(true);
}

[[gnu::noinline]] Dispatcher::Front Groups::next() {
  using Outcome = Dispatcher::Outcome;
  if (is_regrouping()) return {.otherwise = Outcome::waiting};
  Dispatcher::Front front = turns_.next();
  if (front.row != nullptr) return front;
  if (turns_.is_lost()) start_over();
  if (front.otherwise != Outcome::more && sweep_.owes_offers()) front.otherwise = Outcome::waiting;
  return front;
}

}  // namespace waybill::broker
