#include "session/confirms.h"

#include <utility>

#include "session/session.h"

namespace waybill::session {

Confirms::Confirms(Session& session, MessageCounts& counts, Listener listener)
    : session_(session),
      store_(session.broker().store()),
      counts_(counts),
      listener_(std::move(listener)) {}

void Confirms::enlist() {
  session_.sessions().note_unsealed(*this);
  if (!among_outstanding_.is_linked()) session_.note_outstanding(*this);
}

void Confirms::add_refused(bool durable) {
  end_group(true);
  add(true, durable);
  end_group(false);
}

void Confirms::end_group(bool taken) {
  if (sealed_ == published_) return;
  const std::uint64_t count = published_ - std::exchange(sealed_, published_);
  session_.sessions().totals().to_confirm += count;
  const store::Offset commit_offset =
      std::exchange(durable_, false) ? store_.request_sync(count) : store::Offset{};
  if (!groups_.empty() && groups_.back().taken == taken &&
      commit_offset <= groups_.back().commit_offset) {
    groups_.back().through = published_;
  } else {
    groups_.push_back({commit_offset, published_, taken});
  }
}

void Confirms::seal() {
  among_unsealed_.unlink();
  end_group(true);
  tell_due();
}

void Confirms::tell_due() {
  const store::Offset safe = store_.commit_offset();
  auto group = groups_.begin();
  for (; group != groups_.end() && group->commit_offset <= safe; ++group) {
    const auto next = group + 1;
    if (next != groups_.end() && next->commit_offset <= safe && next->taken == group->taken) {
      continue;
    }
    store_.meter().add(cost::kMessage);
    if (group->taken) {
      counts_.add(Counted::confirmed, group->through - confirmed_);
      session_.sessions().totals().confirmed += group->through - confirmed_;
    }
    listener_({std::exchange(confirmed_, group->through) + 1, group->through, group->taken});
  }
  groups_.erase(groups_.begin(), group);
  if (!groups_.empty()) {
    session_.sessions().call_on_commit(commit_wait_, groups_.front().commit_offset);
  } else if (outstanding() == 0) {
    among_outstanding_.unlink();
  }
}

}  // namespace waybill::session
