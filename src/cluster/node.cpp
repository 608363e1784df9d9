#include "cluster/node.h"

#include <algorithm>

#include "base/log.h"
#include "cluster/objection.h"

namespace waybill::cluster {

Node::Node(NodeSettings settings, DataDirectory& directory, Environment& environment, Time now)
    : settings_(std::move(settings)),
      directory_(directory),
      environment_(environment),
      now_(now),
      true_now_(now),
      etcd_(settings_, directory, environment, now_) {
  if (!settings_.replica) directory_.end_promotion();
  if (directory_.identity().promoted == 0) return;
  log::warn("`cluster recover` has promoted this node, so it is no replica; drop that setting");
  settings_.replica = false;
}

/// A long turn says nothing about the other nodes or etcd, so it must not use up their time-outs.
void Node::advance_clock(Time now) {
  now_ += std::min<Time::duration>(now - std::exchange(true_now_, now), kRenewEvery);
}

void Node::on_answer(Parsed<View> answer, Time now) {
  advance_clock(now);
  if (!answer) complain(answer.error());
  etcd_.on_answer(std::move(answer));
}

void Node::accept(std::shared_ptr<PeerConnection> connection) {
  if (term_) return term_->leader().accept(std::move(connection));
  etcd_.read_soon();  // The caller may have seen a newer record.
}

WallTime Node::step(Time now, WallTime wall_time) {
  advance_clock(now);
  try {
    act();
  } catch (const store::DiskRefusal& refusal) {
    on_disk_refusal(refusal.what());
  }
  const bool follows =
      follower_ && follower_->accepted() && now_ - follower_->heard_at() < kSilence;
  etcd_.end_step(takes_part_, term_ || follows);
  directory_.note_committed(now_);
  return directory_.store() != nullptr && !serving() ? directory_.store()->end_turn(wall_time)
                                                     : kNever;
}

void Node::on_disk_refusal(const std::string& reason) {
  complain(reason);
  if (term_) step_down("its disk refuses writes");
  dial_at_ = campaign_at_ = now_ + kRest;
  if (settings_.replica && follower_) {
    complain("a replica never drops its data to make room, so it needs room for a copy beside it");
    dial_at_ = now_ + kReplicaRest;
  }
  stop_following();
}

void Node::stop_following() {
  // The next leader may ask for no copy, and then nothing else would remove the files.
  if (follower_) follower_->discard_copy();
  follower_.reset();
}

void Node::act() {
  // A disk that hangs must not hold up the loop, which still has clients to forward.
  if (must_reopen_ && (directory_.store() == nullptr || directory_.store()->mirror().idle())) {
    directory_.close();
    must_reopen_ = false;
  }
  const View* view = etcd_.view();
  if (view == nullptr) return;
  const std::string refusal = objection(*view, directory_, settings_.cluster);
  takes_part_ = refusal.empty() && view->record->format >= store::kFormatVersion;
  if (!takes_part_) {
    if (term_) step_down("etcd no longer has its record");
    stop_following();
    followed_.reset();
    if (!refusal.empty()) return complain(refusal);
    // The older release must be locked out before this one writes anything.
    Record upgraded = *view->record;
    upgraded.format = store::kFormatVersion;
    if (etcd_.view_is_new() && !stopping_) etcd_.propose(std::move(upgraded));
    return;
  }
  const Record& record = *view->record;
  if (term_) lead();
  if (term_ || stopping_) return;
  if (record.leader_run == etcd_.presence().run) return start_leading(record);
  elected_at_.reset();
  if (view->leader() == nullptr && etcd_.view_is_new() && etcd_.listed()) campaign(record);
  follow(record);
}

void Node::lead() {
  const auto end = term_->step(stopping_);
  if (!end) return;
  step_down(end->reason);
  if (!end->damage.empty()) directory_.forfeit(end->damage);
}

void Node::follow(const Record& record) {
  const Presence* leader = etcd_.view()->leader();
  if (followed_ && followed_->epoch != record.epoch) {
    stop_following();
    followed_.reset();
  }
  if (!followed_ && leader != nullptr) {
    log::info("{} leads in epoch {}", leader->name, record.epoch);
    followed_ = {record.epoch, leader->address};
    leader_heard_at_ = dial_at_ = now_;
  }
  if (must_reopen_ && leader != nullptr) leader_heard_at_ = etcd_.viewed_at();
  if (!follower_ && leader != nullptr && !must_reopen_ && now_ >= dial_at_) {
    follower_.emplace(directory_, settings_, environment_.dial(leader->address), now_);
  }
  if (!follower_) return;
  try {
    follower_->set_report(report_);
    const bool goes_on = follower_->step(record, now_, leader != nullptr);
    if (follower_->accepted()) leader_heard_at_ = follower_->heard_at();
    if (goes_on) return;
    if (follower_->accepted()) etcd_.read_soon();
    dial_at_ = now_ + kStepEvery;
    if (now_ - leader_heard_at_ > kLeaderTimeout) {
      complain(fmt::format("cannot reach the leader at {}", followed_->address));
    }
  } catch (const PeerError& error) {
    complain(fmt::format("cannot follow the leader at {}: {}", followed_->address, error.what()));
    dial_at_ = now_ + kRest;
  }
  stop_following();
}

/// Opens the store, which may show that it is damaged.
bool Node::eligible(const Record& record) {
  const auto in_set = [&] {
    const Identity& identity = directory_.identity();
    return identity.standing != Identity::Standing::damaged &&
           (record.in_sync.empty() || record.has(identity.id));
  };
  if (in_set()) directory_.take_part(record);
  return in_set();
}

void Node::campaign(const Record& record) {
  if (settings_.replica) {
    if (now_ - leader_heard_at_ < 2 * kLeaderTimeout) return;  // An election may be under way.
    return complain("there is no leader, and a replica leads only after `waybill cluster recover`");
  }
  if (record.in_sync.empty() && !directory_.foreign()) {
    if (!founding_at_) founding_at_ = now_ + kFoundingDelay;
    if (now_ < *founding_at_) return;
  }
  if (must_reopen_ || now_ < campaign_at_) return;
  if (!eligible(record)) {
    std::string names;
    for (const Member& member : record.in_sync) names += (names.empty() ? "" : ", ") + member.name;
    return complain(fmt::format(
        "there is no leader, and this node may lack confirmed messages; waiting for the data of {}",
        names));
  }
  stop_following();
  dial_at_ = now_ + kKeenReadEvery;
  if (directory_.store() == nullptr || directory_.store()->mirror().idle())
    etcd_.propose(etcd_.succession(etcd_.presence()));
}

void Node::start_leading(const Record& record) {
  stop_following();
  followed_.reset();
  if (!elected_at_) elected_at_ = now_;
  if (now_ - *elected_at_ > kDiskTimeout || (!must_reopen_ && !eligible(record))) {
    etcd_.start_new_run();
    campaign_at_ = now_ + kRest;
    return;
  }
  if (must_reopen_) return;
  if (directory_.identity().standing == Identity::Standing::newcomer) directory_.found();
  store::Store& store = *directory_.store();
  if (!store.mirror().idle()) return;
  log::info("this node leads in epoch {}", record.epoch);
  term_.emplace(settings_, directory_, etcd_, complaints_, now_);
  elected_at_.reset();
  environment_.start_serving(store);
}

void Node::step_down(std::string_view reason) {
  log::info("this node no longer leads: {}", reason);
  environment_.stop_serving();
  term_.reset();
  must_reopen_ = true;
  etcd_.start_new_run();
  campaign_at_ = now_ + kRest;
}

void Node::stop() {
  stopping_ = true;
  stop_following();
}

bool Node::in_sync() const {
  if (term_) return true;
  const auto since = follower_ ? follower_->in_sync_since() : std::nullopt;
  if (!since || now_ - follower_->heard_at() >= kProgressTimeout) return false;
  // The leader's word may be stuck behind the log, so a later view of etcd overrules it.
  return etcd_.viewed_at() < *since + kCalmReadEvery ||
         etcd_.view()->record->has(directory_.identity().id);
}

std::optional<LeaderAddress> Node::leader_address() const {
  if (term_) return LeaderAddress{term_->leader().record().epoch};
  const bool connected = follower_ && follower_->accepted();
  return connected || now_ - leader_heard_at_ < kLeaderTimeout ? followed_ : std::nullopt;
}

}  // namespace waybill::cluster
