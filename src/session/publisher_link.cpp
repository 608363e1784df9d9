#include "session/publisher_link.h"

#include "session/handover.h"
#include "wire/amqp091/names.h"

namespace waybill::session {

PublisherLink::~PublisherLink() {
  if (has_published_) --session_.sessions().totals().publishers;
  session_.past_counts().absorb(counts_);
}

void PublisherLink::count_rare(bool routed, bool mandatory) {
  LinkTotals& totals = session_.sessions().totals();
  if (!std::exchange(has_published_, true)) ++totals.publishers;
  if (routed) return;
  counts_.add(mandatory ? Counted::returned : Counted::dropped);
  ++(mandatory ? totals.returned : totals.dropped);
}

Result<> PublisherLink::find_exchange(std::string_view name) {
  return session_.rights()
      .check(access::Access::write, broker::Kind::exchange, name)
      .and_then([&] { return session_.vhost().exchange(name); })
      .and_then([&](broker::Exchange* found) {
        return check_publishable(*found).map([&] {
          exchange_ = found;
          version_ = current_version();
        });
      });
}

Result<broker::Published> PublisherLink::publish_elsewhere(std::string_view exchange,
                                                           const broker::Publication& message,
                                                           broker::Commit commit,
                                                           broker::Error refusal) {
  if (exchange == amqp::kHandoverExchange) return take_handover(session_, message, commit);
  return tl::unexpected(std::move(refusal));
}

/// What frees the memory of a transaction or of half a message may come behind this publish.
bool PublisherLink::passes_alarm() const {
  if (session_.sessions().alarm() != kMemoryAlarm) return false;
  const Memory::Holdings holdings = session_.holdings();
  return session_.passes_memory_alarm() || holdings.transaction || holdings.messages > 0;
}

}  // namespace waybill::session
