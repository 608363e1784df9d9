#include "broker/groups/turns.h"

#include "broker/broker.h"

namespace waybill::broker {
namespace {

constexpr std::uint64_t kStaleTurnsMax = 4096;
constexpr std::size_t kKeysReadAhead = 32;
constexpr std::size_t kRestedPerTake = 16;

Row cached_form(Row entry, MessageId order) {
  entry.list = {};
  entry.rank = static_cast<std::int64_t>(order);
  return entry;
}

Dispatcher::Front not_yet(Progress progress) {
  using Outcome = Dispatcher::Outcome;
  return {.otherwise = progress == Progress::more ? Outcome::more : Outcome::waiting};
}

}  // namespace

Turns::Turns(Queue& queue, const GroupIndex& index)
    : queue_(queue),
      rule_(queue.settings().groups),
      index_(index),
      cache_(queue.broker().group_cache()),
      epoch_(cache_.begin_epoch()),
      round_(queue.store(), list_of(index.id(), Area::round)),
      rates_(queue, list_of(index.id(), Area::resting)) {}

void Turns::start_over(bool is_empty) {
  cache_.end_epoch(std::exchange(epoch_, cache_.begin_epoch()));
  all_known_ = is_empty;
  round_is_lost_ = false;
  round_.clear();
  rates_.clear();
}

bool Turns::is_stale() const {
  return round_.size() > kStaleTurnsMax &&
         round_.size() - kStaleTurnsMax > 3 * queue_.ready().count;
}

Turns::Slot& Turns::use(GroupKey key) {
  queue_.store().meter().add(cost::kMessage);
  Slot& slot = cache_.use(epoch_, key, all_known_);
  if (!is_limited(key)) slot.group.ignore_away();
  return slot;
}

void Turns::offer(Slot& slot) {
  cache_.charge(slot);
  if (slot.turn != 0 || slot.rests) return;
  const Group& group = slot.group;
  // While no key needs a look-up, one that has only deliveries is as good as new.
  if (group.is_empty() && (knows_all() || outstanding_.count(group.key()) == 0)) {
    return cache_.erase(slot);
  }
  if (!group.may_have_ready() || !has_room(group)) return;
  slot.turn = round_.push(group.key());
  if (queue_.consumers().any_in_turn()) queue_.dispatcher().wake();
}

void Turns::add(Part part, GroupKey key, const Row& entry, MessageId order) {
  if (is_out(part) && !is_limited(key)) return;
  Slot& slot = use(key);
  if (is_out(part)) return slot.group.add_away(part);
  slot.group.add_ready(part, cached_form(entry, order), cache_.rows_each());
  offer(slot);
}

void Turns::remove_away(Part part, GroupKey key, MessageId id) {
  if (!is_limited(key)) return;
  Slot& slot = use(key);
  slot.group.remove_away(part, id);
  offer(slot);
}

void Turns::settle(const Row& row, bool requeued) {
  // One that was delivered before the queue was grouped may not have been found yet.
  const auto taken = outstanding_.remove(row.id);
  if (!taken || (!requeued && knows_all() && !cache_.has(epoch_, taken->key))) return;
  Slot& slot = use(taken->key);
  if (requeued) slot.group.put_back(taken->part, entry_for(row, {}, taken->order));
  offer(slot);
}

Progress Turns::read_page(Group& group, Part part) {
  const std::size_t limit = part == Part::ready ? cache_.rows_each() : kGroupRowsMax;
  store::Page page = index_.find(part, group.key(), group.read_through(part), limit);
  if (page.deferred) return Progress::waiting;
  std::erase_if(page.rows, [this](const Row& entry) { return outstanding_.has(entry.id); });
  for (Row& entry : page.rows) {
    MessageId order = entry.id;
    if (part == Part::returned) {
      const auto message = read_head(queue_.store(), entry, IfCold::defer);
      if (!message) {
        queue_.store().contents().read_ahead(std::span(&entry, std::to_address(page.rows.end())),
                                             false);
        return Progress::waiting;
      }
      order = message->notes.first_id;
    }
    entry = cached_form(entry, order);
  }
  queue_.store().meter().add(page.rows.size() * cost::kRow);
  group.add_page(part, page);
  return Progress::done;
}

Progress Turns::load(Slot& slot) {
  Group& group = slot.group;
  has_front_ = false;
  if (const Progress progress = group.count_away(index_); progress != Progress::done)
    return progress;
  if (!has_room(group)) return Progress::done;
  WorkMeter& meter = queue_.store().meter();
  while (group.may_have_ready()) {
    if (group.lacks(Part::returned) || group.lacks(Part::ready)) {
      const Part part = group.lacks(Part::returned) ? Part::returned : Part::ready;
      const Progress progress = read_page(group, part);
      cache_.charge(slot);
      if (progress != Progress::done) return progress;
      if (group.lacks(part) && meter.slice_is_used()) return Progress::more;
      continue;
    }
    const Part part = group.front_part();
    current_row_ = queue_.row_of_entry(group.front(part));
    // It may have expired, or been dropped or discarded.
    has_front_ = queue_.lane_of(current_row_).holds(current_row_);
    if (has_front_) break;
    meter.add(cost::kRowScan);
    group.pop(part);
  }
  return Progress::done;
}

void Turns::end_turn(Slot& slot) {
  // A key that was forgotten may be in the round twice. Then the later turn is its next.
  if (slot.turn == round_.pop()) slot.turn = 0;
  offer(slot);
}

Progress Turns::offer_rested() {
  for (std::size_t count = 0; count < kRestedPerTake; ++count) {
    const auto [key, deferred] = rates_.next_rested();
    if (!key) return deferred ? Progress::waiting : Progress::done;
    Slot& slot = use(*key);
    slot.rests = false;
    offer(slot);
  }
  return Progress::more;
}

Dispatcher::Front Turns::next() {
  store::Store& store = queue_.store();
  do {
    const Progress rested = rule_.rate ? offer_rested() : Progress::done;
    const Round::Front front = round_.load();
    if (front == Round::Front::empty) {
      return rested == Progress::done ? Dispatcher::Front{} : not_yet(rested);
    }
    round_is_lost_ = front == Round::Front::lost;
    if (front != Round::Front::key)
      return not_yet(round_is_lost_ ? Progress::more : Progress::waiting);

    const GroupKey key = round_.upcoming().front();
    Slot& slot = use(key);
    if (const Progress progress = load(slot); progress != Progress::done) {
      if (progress == Progress::waiting) read_ahead();
      return not_yet(progress);
    }
    if (has_front_ && !store.deliverable(current_row_) && store.stalled()) {
      // Its wait may be long, so the keys whose messages are committed go on. A round of none ends.
      if (++passed_over_ > round_.size()) {
        passed_over_ = 0;
        return not_yet(Progress::waiting);
      }
    } else if (has_front_ && !slot.rests) {
      const auto answer = rule_.rate && key != kNoGroupKey ? rates_.ask(key) : KeyRates::Answer::go;
      if (answer == KeyRates::Answer::deferred) return not_yet(Progress::waiting);
      slot.rests = answer == KeyRates::Answer::rest;
      if (!slot.rests) {
        current_ = &slot;
        return {&current_row_, store.was_taken(queue_.lane_of(current_row_), current_row_)};
      }
    }
    end_turn(slot);
  } while (!store.meter().slice_is_used());
  return not_yet(Progress::more);
}

[[gnu::noinline]] void Turns::take(bool no_ack) {
  Group& group = current_->group;
  const Part part = group.front_part();
  const Row& entry = group.front(part);
  if (!no_ack) outstanding_.add(entry.id, {group.key(), entry.rank, part});
  if (rule_.rate && group.key() != kNoGroupKey) rates_.count(group.key());
  group.pop(part);
  passed_over_ = 0;
  end_turn(*std::exchange(current_, nullptr));
}

[[gnu::noinline]] void Turns::read_ahead() {
  const auto upcoming = round_.upcoming();
  // A cache that is too small for them would forget the key whose turn it is.
  const std::size_t count = std::min({upcoming.size(), kKeysReadAhead, cache_.groups_max() / 8});
  std::vector<Row> rows;
  for (const GroupKey key : upcoming.first(count)) {
    Slot& slot = use(key);
    if (load(slot) == Progress::done && has_front_) rows.push_back(current_row_);
  }
  queue_.store().contents().read_ahead(rows, true);
}

void Turns::close() {
  round_.close();
  rates_.close();
}

}  // namespace waybill::broker
