#include "protocol/channels.h"

#include "protocol/channel.h"

namespace waybill::protocol {
namespace {

constexpr std::size_t kBacklogBytesMax = 64U << 10U;
constexpr std::size_t kBlockedBacklogBytesMax = 8U << 20U;
/// So much may be put off however much other connections have, so that a channel that waits for a
/// sync does not hold up the rest.
constexpr std::size_t kBacklogBytesAssured = 4U << 10U;

}  // namespace

Channels::Channels(Connection& connection)
    : connection_(connection),
      backlog_(connection.sessions().ledger().charge(Account::backlog, 0)) {}

Channels::~Channels() = default;

std::unique_ptr<Channel>& Channels::slot_of(std::uint16_t number) {
  connection_.sessions().broker().meter().add(cost::kMessage);
  last_number_ = number;
  return all_[number];
}

bool Channels::are_backed_up(bool blocked) const {
  const std::uint64_t bytes = backlog_.amount();
  if (bytes < kBacklogBytesAssured) return false;
  const Ledger& ledger = connection_.sessions().ledger();
  const std::uint64_t room = ledger.room(Account::backlog);
  // The second half of the account is for those that have deliveries to answer.
  const bool consumes = connection_.session().consumers() > 0;
  if (room <= (consumes ? 0 : ledger.limit(Account::backlog) / 2)) return true;
  return bytes >=
         (blocked && (consumes || all_.size() > 1) ? kBlockedBacklogBytesMax : kBacklogBytesMax);
}

void Channels::sweep() {
  for (const auto number : closed_) {
    const auto found = all_.find(number);
    if (found == all_.end() || !found->second->is_over()) continue;
    last_number_ = kNone;
    all_.erase(found);
  }
  closed_.clear();
}

Progress Channels::release(broker::Return how) {
  WorkMeter& meter = connection_.sessions().broker().meter();
  for (auto next = all_.lower_bound(release_from_); next != all_.end();) {
    if (next->second->release(how) != Progress::done) return Progress::more;
    meter.add(cost::kLookUp);
    if (++next == all_.end()) break;
    release_from_ = next->first;
    if (meter.slice_is_used()) return Progress::more;
  }
  return Progress::done;
}

Progress Channels::clear() {
  WorkMeter& meter = connection_.sessions().broker().meter();
  last_number_ = kNone;
  while (!all_.empty()) {
    all_.erase(all_.begin());
    meter.add(cost::kMove);
    if (meter.slice_is_used()) break;
  }
  return all_.empty() ? Progress::done : Progress::more;
}

}  // namespace waybill::protocol
