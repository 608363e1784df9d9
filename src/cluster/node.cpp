// A node that does not lead: whom it follows, and when it stands for election.

#include "cluster/node.h"

#include <algorithm>

#include "base/log.h"

namespace waybill::cluster {

Node::Node(NodeSettings settings, Replica& replica, Environment& environment, Time now)
    : settings_(std::move(settings)),
      replica_(replica),
      environment_(environment),
      now_(now),
      run_(environment.random()) {}

void Node::on_answer(Parsed<View> answer, Time now) {
  now_ = now;
  asking_ = false;
  answered_ = answer.has_value();
  if (!answer) {
    read_at_ = ask_at_ = now + kKeenReadEvery;
    return complain(answer.error());
  }
  view_ = std::move(*answer);
  viewed_at_ = now;
  view_is_new_ = true;
}

void Node::accept(std::shared_ptr<PeerConnection> connection) {
  if (leader_) return leader_->accept(std::move(connection));
  read_at_ = now_;  // The caller may know more.
}

WallTime Node::step(Time now, WallTime wall_time) {
  now_ = now;
  try {
    act();
  } catch (const store::DiskRefusal& refusal) {
    complain(refusal.what());
    if (leader_) step_down("its disk refuses writes");
    follower_.reset();
    dial_at_ = campaign_at_ = now + kRest;
  }
  view_is_new_ = false;
  keep_in_touch();
  replica_.note_committed(now);
  return replica_.store() != nullptr && !serving() ? replica_.store()->end_turn(wall_time) : kNever;
}

void Node::act() {
  // A disk that hangs must not hold up the loop, which still has clients to forward.
  if (spent_ && (replica_.store() == nullptr || replica_.store()->mirror().idle())) {
    replica_.close();
    spent_ = false;
  }
  if (!view_) return;
  if (const std::string text = objection(); !text.empty()) {
    complain(text);
    if (leader_) step_down("etcd no longer has its record");
    follower_.reset();
    followed_.reset();
    return;
  }
  const Record& record = *view_->record;
  if (leader_) lead(record);
  if (leader_ || stopping_) return;
  if (record.leader_run == run_) return start_leading(record);
  elected_at_.reset();
  if (view_->leader() == nullptr && view_is_new_ && listed()) campaign(record);
  follow(record);
}

std::string Node::objection() const {
  const Identity& identity = replica_.identity();
  const bool was_member = identity.cluster_id != 0;
  if (!view_->record) {
    return fmt::format("etcd has no cluster named '{}'; check the name and the etcd, {}",
                       settings_.cluster,
                       was_member ? "and if etcd has lost its data, see `waybill cluster recover`"
                                  : "or make a new cluster with `waybill cluster init`");
  }
  const Record& record = *view_->record;
  if (was_member && identity.cluster_id != record.cluster_id) {
    return fmt::format(
        "the data directory belongs to another cluster than the one named '{}' in etcd; check the "
        "name, and if etcd has lost its data, see `waybill cluster recover`",
        settings_.cluster);
  }
  if (was_member && identity.epoch >= record.recovered_epoch &&
      !record.descends_from(identity.version, identity.stamp)) {
    return fmt::format(
        "etcd has lost changes to the cluster '{}' that this node saw in epoch {}, as after a "
        "restore from a backup; see `waybill cluster recover`",
        settings_.cluster, identity.epoch);
  }
  if (replica_.foreign() && !record.in_sync.empty() && !record.has(identity.id)) {
    return fmt::format(
        "the data directory holds data from outside the cluster '{}'; only a cluster's first node "
        "may bring data, so give this one an empty directory",
        settings_.cluster);
  }
  return {};
}

void Node::follow(const Record& record) {
  const Presence* leader = view_->leader();
  if (followed_ && followed_->epoch != record.epoch) {
    follower_.reset();
    followed_.reset();
  }
  if (!followed_ && leader != nullptr) {
    log::info("{} leads in epoch {}", leader->name, record.epoch);
    followed_ = {record.epoch, leader->address};
    leader_heard_at_ = dial_at_ = now_;
  }
  if (spent_ && leader != nullptr) leader_heard_at_ = viewed_at_;
  if (!follower_ && leader != nullptr && !spent_ && now_ >= dial_at_) {
    follower_.emplace(replica_, settings_.name, environment_.dial(leader->address), now_);
  }
  if (!follower_) return;
  try {
    follower_->set_report(report_);
    const bool goes_on = follower_->step(record, now_);
    if (follower_->accepted()) leader_heard_at_ = follower_->heard_at();
    if (goes_on) return;
    if (follower_->accepted()) read_at_ = now_;
    dial_at_ = now_ + kStepEvery;
    if (now_ - leader_heard_at_ > kLeaderTimeout) {
      complain(fmt::format("cannot reach the leader at {}", followed_->address));
    }
  } catch (const PeerError& error) {
    complain(fmt::format("cannot follow the leader at {}: {}", followed_->address, error.what()));
    dial_at_ = now_ + kRest;
  }
  follower_.reset();
}

/// Opens the store, which may show that it is damaged.
bool Node::eligible(const Record& record) {
  const auto in_set = [&] {
    const Identity& identity = replica_.identity();
    return identity.standing != Identity::Standing::damaged &&
           (record.in_sync.empty() || record.has(identity.id));
  };
  if (in_set()) replica_.take_part(record);
  return in_set();
}

void Node::campaign(const Record& record) {
  if (record.in_sync.empty() && !replica_.foreign()) {
    if (!founding_at_) founding_at_ = now_ + kFoundingDelay;
    if (now_ < *founding_at_) return;
  }
  if (spent_ || now_ < campaign_at_) return;
  if (!eligible(record)) {
    std::string names;
    for (const Member& member : record.in_sync) names += (names.empty() ? "" : ", ") + member.name;
    return complain(fmt::format(
        "there is no leader, and this node may lack confirmed messages; waiting for the data of {}",
        names));
  }
  follower_.reset();
  dial_at_ = now_ + kKeenReadEvery;
  if (replica_.store() == nullptr || replica_.store()->mirror().idle())
    propose(succession(presence()));
}

/// Any part of the in-sync set holds all that was confirmed, so those that would only hold up the
/// new leader are left out at once, if enough remain.
Record Node::succession(const Presence& successor) const {
  Record next = *view_->record;
  std::vector<Member> ready{{successor.id, successor.name}};
  for (const Presence& other : view_->present) {
    const bool leaving = other.name == next.leader_name;
    if (next.has(other.id) && !leaving && std::ranges::count(ready, other.id, &Member::id) == 0) {
      ready.push_back({other.id, other.name});
    }
  }
  std::ranges::sort(ready);
  if (next.in_sync.empty() || ready.size() >= settings_.min_copies) next.in_sync = std::move(ready);
  ++next.epoch;
  next.leader_run = successor.run;
  next.leader_name = successor.name;
  return next;
}

void Node::start_leading(const Record& record) {
  follower_.reset();
  followed_.reset();
  if (!elected_at_) elected_at_ = now_;
  if (now_ - *elected_at_ > kDiskTimeout || (!spent_ && !eligible(record))) {
    run_ = environment_.random();
    campaign_at_ = now_ + kRest;
    return;
  }
  if (spent_) return;
  if (replica_.identity().standing == Identity::Standing::newcomer) replica_.found();
  store::Store& store = *replica_.store();
  if (!store.mirror().idle()) return;
  log::info("this node leads in epoch {}", record.epoch);
  leader_.emplace(store, Member{replica_.identity().id, settings_.name}, settings_.min_copies,
                  record, now_);
  leader_->step(now_);
  unrivalled_at_ = now_;
  elected_at_.reset();
  environment_.start_serving(store);
}

void Node::propose(Record record) {
  record.advance(environment_.random());
  asking_ = true;
  environment_.replace(view_->revision, record);
}

Presence Node::presence() const {
  return {settings_.name, settings_.address, replica_.identity().id, run_};
}

bool Node::listed() const { return view_ && std::ranges::count(view_->present, presence()) != 0; }

void Node::keep_in_touch() {
  // The lease is renewed from here, so that it lapses if this loop is stuck.
  if (view_ && objection().empty() && (now_ >= renew_at_ || announced_ != presence())) {
    announced_ = presence();
    renew_at_ = now_ + kRenewEvery;
    environment_.renew(announced_, !listed());
  }
  const bool calm =
      leader_ || (follower_ && follower_->accepted() && now_ - follower_->heard_at() < kSilence);
  const auto early = calm ? Milliseconds{} : kCalmReadEvery - kKeenReadEvery;
  if (asking_ || now_ < ask_at_ || now_ < read_at_ - early) return;
  asking_ = true;
  read_at_ = now_ + kCalmReadEvery;
  environment_.read();
}

std::optional<LeaderAddress> Node::leader_address() const {
  if (leader_) return LeaderAddress{leader_->record().epoch};
  return now_ - leader_heard_at_ < kLeaderTimeout ? followed_ : std::nullopt;
}

void Node::complain(const std::string& text) {
  constexpr std::chrono::seconds kRepeatAfter{30};
  std::erase_if(complaints_, [&](const auto& entry) { return now_ - entry.second > kRepeatAfter; });
  if (complaints_.emplace(text, now_).second) log::warn("{}", text);
}

}  // namespace waybill::cluster
