#include "cluster/etcd_session.h"

#include <algorithm>

namespace waybill::cluster {

void EtcdSession::on_answer(Parsed<View> answer) {
  asking_ = false;
  answered_ = answer.has_value();
  if (!answer) {
    read_at_ = ask_at_ = now_ + kKeenReadEvery;
    return;
  }
  view_ = std::move(*answer);
  viewed_at_ = now_;
  view_is_new_ = true;
}

Presence EtcdSession::presence() const {
  return {settings_.name, settings_.address,      directory_.identity().id,
          run_,           store::newest_format(), settings_.replica};
}

bool EtcdSession::listed() const {
  return view_ && std::ranges::count(view_->present, presence()) != 0;
}

void EtcdSession::start_new_run() {
  for (Presence& node : view_->present) {
    if (node.run == run_) node.run = ~run_;
  }
  run_ = environment_.random();
}

void EtcdSession::propose(Record record) {
  record.advance(environment_.random());
  asking_ = true;
  environment_.replace(view_->revision, record);
}

/// Any part of the in-sync set holds all that was confirmed, so those that would only hold up the
/// new leader are left out at once, if enough remain.
Record EtcdSession::succession(const Presence& successor) const {
  Record next = *view_->record;
  // The first leader is the only member, and the data that it brings may be in its newest format.
  if (next.in_sync.empty()) next.format = successor.newest_format;
  std::vector<Member> ready{{successor.id, successor.name}};
  for (const Presence& other : view_->present) {
    const bool leaving = other.name == next.leader_name || other.replica;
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

void EtcdSession::end_step(bool takes_part, bool calm) {
  view_is_new_ = false;
  if (takes_part && (now_ >= renew_at_ || announced_ != presence())) {
    announced_ = presence();
    renew_at_ = now_ + kRenewEvery;
    environment_.renew(announced_, !listed());
  }
  const auto early = calm ? Milliseconds{} : kCalmReadEvery - kKeenReadEvery;
  if (asking_ || now_ < ask_at_ || now_ < read_at_ - early) return;
  asking_ = true;
  read_at_ = now_ + kCalmReadEvery;
  environment_.read();
}

}  // namespace waybill::cluster
