#include "session/deliveries.h"

#include "base/text.h"

namespace waybill::session {
namespace {

/// So many may be held however many others hold, until all hold half as much again as they should.
constexpr std::size_t kUnackedAssured = 256;

/// A note is never refused, so it is cut to this while unacknowledged deliveries take too much.
constexpr std::size_t kShortErrorBytes = 200;

struct ChargedNote : broker::FailureNote {
  Ledger::Charge charge;
};

bool is_far_over(const Ledger& ledger) {
  return ledger.used(Account::unacked) > ledger.limit(Account::unacked) / 2 * 3;
}

}  // namespace

Deliveries::Deliveries(Session& session, DeliverySink& sink, StarvedLinks& starved)
    : session_(session),
      sessions_(session.sessions()),
      ledger_(sessions_.ledger()),
      meter_(session.broker().meter()),
      starved_(starved),
      size_max_(sessions_.limits().unacked_max),
      unacked_(ledger_, sessions_.spare_pages()),
      timeouts_(session, unacked_, sink) {}

bool Deliveries::has_assured_room() {
  const bool far_over = is_far_over(ledger_);
  if (size() + session_.changes().returns_pending() < (far_over ? 1 : kUnackedAssured)) return true;
  session_.await_unacked_room(room_wait_);
  return false;
}

broker::Delivery Deliveries::remove(Unacked::Found found) {
  const broker::Delivery delivery = found.entry->delivery;
  if (!notes_.empty()) take_note(found.entry->tag);
  if (ConsumerLink* link = found.entry->link) {
    --prefetched_;
    link->on_answered();
  }
  unacked_.remove(found);
  return delivery;
}

broker::Returned Deliveries::remove_returned(Unacked::Found found, broker::Return how) {
  auto note = notes_.empty() ? nullptr : take_note(found.entry->tag);
  return {remove(found), how, std::move(note)};
}

std::shared_ptr<const broker::FailureNote> Deliveries::take_note(std::uint64_t tag) {
  auto found = notes_.extract(tag);
  return found ? std::move(found.mapped()) : nullptr;
}

[[gnu::noinline]] void Deliveries::note_failure(std::uint64_t tag, broker::FailureNote note) {
  if (!find_unanswered(tag)) return;
  if (is_far_over(ledger_)) {
    note.error = whole_characters(note.error, kShortErrorBytes);
    if (note.annotations.size() > kShortErrorBytes) std::string().swap(note.annotations);
  }
  note.error.shrink_to_fit();
  auto charge = ledger_.charge(
      Account::unacked, (2 * sizeof(ChargedNote)) + note.error.size() + note.annotations.size());
  notes_[tag] = std::make_shared<ChargedNote>(ChargedNote{std::move(note), std::move(charge)});
}

Result<Unacked::Found> Deliveries::find_unanswered(std::uint64_t tag) {
  const Unacked::Found found = unacked_.first_from(tag);
  if (found.entry != nullptr && found.entry->tag == tag && !is_deferred(*found.entry)) return found;
  return fail(Fault::invalid, "unknown delivery tag {}", tag);
}

void Deliveries::take_answer(Unacked::Found found, Answer how) {
  if (transaction_ != 0) [[unlikely]] {
    found.entry->answered_in = transaction_;
    deferred_.push_back({found.entry->tag, how});
    deferred_bytes_ += how ? found.entry->delivery.row.record_bytes : 0;
    return;
  }
  if (how) return session_.changes().add_return(remove_returned(found, *how));
  acknowledge(found);
}

void Deliveries::acknowledge(Unacked::Found found) {
  const broker::Delivery delivery = remove(found);
  delivery.queue->ack(delivery);
  counts_.add(Counted::acked);
}

void Deliveries::end_answer(Answer how) {
  starved_.resume();
  if (how) session_.changes().start_returns();
  session_.changes().note();
}

[[gnu::flatten]] Result<> Deliveries::answer(std::uint64_t tag, Answer how) {
  auto found = find_unanswered(tag);
  if (!found) return tl::unexpected(std::move(found.error()));
  take_answer(*found, how);
  if (transaction_ == 0) end_answer(how);
  return {};
}

template <typename Visit>
Progress Deliveries::visit_range(const Visit& visit) {
  for (bool first = true;; first = false) {
    const Unacked::Found found = unacked_.first_from(range_->next);
    if (found.entry == nullptr || found.entry->tag > range_->last) break;
    if (!first && meter_.slice_is_used()) return Progress::more;
    range_->next = found.entry->tag + 1;
    meter_.add(cost::kRow);
    if (!is_deferred(*found.entry)) visit(found);
  }
  range_.reset();
  return Progress::done;
}

[[gnu::flatten]] Result<Progress> Deliveries::answer_through(std::uint64_t tag, Answer how) {
  if (!range_) {
    if (tag != 0) {
      if (auto last = find_unanswered(tag); !last) return tl::unexpected(std::move(last.error()));
    }
    range_ = {0, tag != 0 ? tag : last_tag_};
  }
  const Progress progress = visit_range([&](Unacked::Found found) { take_answer(found, how); });
  // Returns start together, or newer messages could be delivered between them.
  if (transaction_ == 0 && (progress == Progress::done || !how)) end_answer(how);
  return progress;
}

[[gnu::flatten]] Progress Deliveries::answer_between(
    std::uint64_t first, std::uint64_t last, Answer how,
    const std::optional<broker::FailureNote>& note) {
  if (!range_) range_ = {first, last};
  const Progress progress = visit_range([&](Unacked::Found found) {
    if (note) {
      meter_.add(cost::kLookUp + cost::bytes(note->error.size()));
      note_failure(found.entry->tag, *note);
    }
    take_answer(found, how);
  });
  if (progress == Progress::done || !how) end_answer(how);
  return progress;
}

Progress Deliveries::recover_if(const auto& is_wanted) {
  const auto how = spares_attempts_ ? broker::Return::untouched : broker::Return::closed;
  if (!range_) range_ = {0, last_tag_};
  const Progress progress = visit_range([&](Unacked::Found found) {
    if (is_wanted(found.entry->link)) session_.changes().add_return(remove_returned(found, how));
  });
  if (progress == Progress::done) end_answer(how);
  return progress;
}

Progress Deliveries::recover() {
  return recover_if([](const ConsumerLink* /*link*/) { return true; });
}

Progress Deliveries::recover_cancelled() {
  return recover_if(
      [](const ConsumerLink* link) { return link != nullptr && link->is_cancelled(); });
}

Progress Deliveries::close(broker::Return how) {
  timeouts_.stop();
  transaction_ = 0;
  range_ = {0, last_tag_};
  return visit_range([&](Unacked::Found found) {
    auto returned = remove_returned(found, spares_attempts_ ? broker::Return::untouched : how);
    // After a stop they are simply still there.
    if (how != broker::Return::untouched) session_.changes().add_return(std::move(returned));
  });
}

void Deliveries::defer_answers() {
  ++transaction_;
  deferred_ = std::vector<Deferred>();
  deferred_bytes_ = 0;
}

void Deliveries::commit_answers() {
  for (const auto& [tag, how] : deferred_) {
    if (how) {
      broker::give_back_now(remove_returned(unacked_.first_from(tag), *how));
    } else {
      acknowledge(unacked_.first_from(tag));
    }
  }
  defer_answers();
  starved_.resume();
}

}  // namespace waybill::session
