#include "session/session.h"

#include "base/log.h"

namespace waybill::session {

std::string random_name(std::string_view prefix) {
  constexpr std::string_view kLetters =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  std::string name(prefix);
  for (const char byte : access::random_bytes(broker::kRandomNameLetters)) {
    name += kLetters[static_cast<unsigned char>(byte) % kLetters.size()];
  }
  return name;
}

Session::Session(Sessions& sessions, std::uint64_t id, broker::Vhost& vhost,
                 access::Identity identity, OnEvicted on_evicted)
    : sessions_(sessions),
      id_(id),
      vhost_(vhost.shared_from_this()),
      rights_(vhost, std::move(identity)),
      changes_(sessions, vhost.id()),
      on_evicted_(std::move(on_evicted)) {
  sessions_.all_.emplace(id_, this);
  watch_token();
}

Session::~Session() {
  while (!sessions_.is_stopping() && close() != Progress::done) {
  }
  sessions_.all_.erase(id_);
}

void Session::check_entry() {
  if (!on_evicted_ || closing_) return;
  if (const auto allowed = rights_.check_entry(); !allowed) {
    std::exchange(on_evicted_, nullptr)(allowed.error());
  }
}

void Session::review() {
  check_entry();
  if (closing_) return;
  for (Reviewed& part : reviewed_) {
    broker().meter().add(cost::kMessage);
    part.review();
  }
}

void Session::watch_token() {
  token_expiry_.unlink();
  if (const access::Token* token = rights_.token()) {
    sessions_.call_by(token_expiry_, token->expires_at);
  }
}

void Session::on_token_expired() {
  rights_.expire_token();
  if (consumers_ == 0 || closing_) return;
  log::warn("the token of user '{}' has expired: its consumers get nothing until it is renewed",
            rights_.user_name());
  broker().meter().add(cost::kSystemCall);
  review();
}

Result<> Session::renew_token(access::SharedToken token) {
  return rights_.renew_token(std::move(token)).map([this] {
    watch_token();
    review();
  });
}

void Session::tell_confirms() {
  for (auto next = outstanding_.begin(); next != outstanding_.end();) (next++)->seal();
}

void Session::own(const broker::Queue& queue) {
  if (!exclusive_queues_.insert(queue.id()).second) return;
  // Looking at a few for each new one keeps the deleted ones from piling up.
  for (int looks = 0; looks < 3; ++looks) {
    const auto next = exclusive_queues_.upper_bound(pruned_to_);
    pruned_to_ = next == exclusive_queues_.end() ? broker::ObjectId{} : *next;
    if (broker().registry().find(pruned_to_) == nullptr) exclusive_queues_.erase(pruned_to_);
  }
}

Progress Session::close() {
  closing_ = true;
  const auto actor = act();
  while (!exclusive_queues_.empty()) {
    const broker::ObjectId id = exclusive_queues_.extract(exclusive_queues_.begin()).value();
    broker().meter().add(cost::kLookUp);
    if (broker::Holder* queue = broker().registry().find(id)) {
      vhost_->delete_unused(static_cast<broker::Queue&>(*queue));
    }
    if (broker().meter().slice_is_used()) break;
  }
  return exclusive_queues_.empty() ? Progress::done : Progress::more;
}

void Session::await_unacked_room(ReliefWait& wait) {
  sessions_.unacked_were_full_ = true;
  sessions_.call_on_relief(wait);
}

Memory::Holdings Session::holdings() const {
  return {arriving_messages_, sessions_.memory().transactions().is_held_by(id_)};
}

}  // namespace waybill::session
