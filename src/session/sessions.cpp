#include "session/sessions.h"

#include <algorithm>

#include "broker/cluster_name.h"
#include "session/session.h"

namespace waybill::session {
namespace {

/// Each kind of call has a share of its own, so that a heartbeat never waits for other work.
constexpr Work kCallsShare = 300'000;
constexpr Work kReviewShare = 200'000;
constexpr auto kReliefEvery = std::chrono::seconds(1);

template <typename Key>
void call_share(Agenda<Key>& agenda, Key reached, WorkMeter& meter) {
  if (!agenda.is_due(reached)) return;
  const WorkMeter::Slice slice(meter, kCallsShare);
  agenda.call_due(reached, meter);
}

}  // namespace

Sessions::Sessions(broker::Broker& broker, Ledger& ledger, Limits limits, SteadyTime now)
    : broker_(broker),
      limits_(std::move(limits)),
      now_(now),
      memory_(ledger, limits_, broker.store().congestion(), now_) {
  broker_.on_deleting_vhost([this](const broker::Vhost& /*vhost*/) { ++vhosts_deleted_; });
}

Sessions::~Sessions() { broker_.on_deleting_vhost(nullptr); }

std::string Sessions::cluster_name() const {
  return broker::cluster_name(broker_, limits_.cluster_name);
}

bool Sessions::has_new_room() const {
  return unacked_were_full_ && ledger().room(Account::unacked) > 0;
}

void Sessions::start_turn(std::string_view alarm, std::uint64_t memory_bytes) {
  wants_turn_ = false;
  memory_.set_measured(memory_bytes);
  if (alarm.empty() && memory_.is_low()) alarm = kMemoryAlarm;
  if (alarm_ != alarm || has_new_room() || now_ >= relief_at_) {
    alarm_ = alarm;
    unacked_were_full_ = false;
    ++relief_;
    relief_at_ = now_ + kReliefEvery;
  }
  WorkMeter& meter = broker_.meter();
  call_share(commits_, broker_.store().commit_offset(), meter);
  call_share(deadlines_, now_, meter);
  call_share(reliefs_, relief_, meter);
}

void Sessions::seal_confirms() {
  while (!unsealed_.empty()) unsealed_.front().seal();
}

/// All three only grow, so their sum changes whenever one does.
std::uint64_t Sessions::changes_to_review() const {
  return broker_.users().version() + vhosts_deleted_ + broker_.consumer_timeout_changes();
}

void Sessions::review() {
  // A review that is under way is finished first, so that a stream of changes starves no session.
  if (!review_from_) {
    if (std::exchange(changes_reviewed_, changes_to_review()) == changes_to_review()) return;
    review_from_ = 0;
  }
  WorkMeter& meter = broker_.meter();
  const WorkMeter::Slice slice(meter, kReviewShare);
  do {
    const auto next = all_.lower_bound(*review_from_);
    if (next == all_.end()) return review_from_.reset();
    review_from_ = next->first + 1;
    meter.add(2 * cost::kLookUp);
    next->second->review();
  } while (!meter.slice_is_used());
}

SteadyTime Sessions::next_turn() const {
  if (wants_turn_ || review_from_ || changes_reviewed_ != changes_to_review() || has_new_room() ||
      !unsealed_.empty() || commits_.is_due(broker_.store().commit_offset()) ||
      reliefs_.is_due(relief_)) {
    return now_;
  }
  return std::min(deadlines_.next().value_or(SteadyTime::max()),
                  reliefs_.next() ? relief_at_ : SteadyTime::max());
}

}  // namespace waybill::session
