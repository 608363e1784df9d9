#include "session/consumer_link.h"

#include "session/consumer_links.h"

namespace waybill::session {

ConsumerLink::ConsumerLink(ConsumerLinks& links, Kind kind, broker::Queue* queue, Options options)
    : links_(links),
      kind_(kind),
      queue_(queue),
      prefetch_(options.prefetch),
      handle_(options.handle),
      credit_(options.credit),
      rights_version_(links.session_.rights().version()),
      arguments_(std::move(options.arguments)) {
  tag = std::move(options.tag);
  no_ack = options.no_ack;
  exclusive = options.exclusive;
}

void ConsumerLink::set_credit(std::uint64_t credit) {
  credit_ = credit;
  if (queue_ != nullptr) queue_->dispatcher().resume(*this);
}

bool ConsumerLink::may_read() {
  const Rights& rights = links_.session_.rights();
  if (queue_ == nullptr || rights_version_ == rights.version()) return true;
  if (!rights.check(access::Access::read, broker::Kind::queue, queue_->name())) return false;
  rights_version_ = rights.version();
  return true;
}

[[gnu::flatten]] bool ConsumerLink::has_room() {
  if (credit_ == 0 || links_.is_closing()) return false;
  if (kind_ == Kind::reply) return links_.sink_.has_room_for_reply();
  if (!no_ack && prefetch_ != 0 && unacked >= prefetch_) return false;
  // The review that cancels it may be some turns away.
  const bool allowed = rights_version_ == links_.session_.rights().version() || may_read();
  if (allowed && links_.has_room(no_ack)) return true;
  links_.starved_.add(*this);
  return false;
}

bool ConsumerLink::takes_whole(std::size_t body_bytes) {
  // A message reaches a stream by way of the disk.
  return links_.sink_.takes_whole(body_bytes) ||
         !links_.session_.broker().store().trouble().empty();
}

[[gnu::flatten]] void ConsumerLink::deliver(const broker::Delivery& delivery,
                                            const broker::Message& message, bool redelivered) {
  Deliveries& deliveries = links_.deliveries_;
  --credit_;
  last_tag_ = deliveries.next_tag();
  links_.sink_.deliver(*this, last_tag_, message, redelivered);
  deliveries.counts().add(kind_ == Kind::get ? (no_ack ? Counted::got_no_ack : Counted::got)
                                             : (no_ack ? Counted::pushed_no_ack : Counted::pushed));
  if (redelivered) deliveries.counts().add(Counted::redelivered);
  if (no_ack) return;
  ++unacked;
  deliveries.add(delivery, kind_ == Kind::consume ? this : nullptr);
}

void ConsumerLink::on_answered() {
  const bool was_full = unacked-- == prefetch_;
  if (cancelled_) [[unlikely]] {
    if (unacked == 0) links_.destroy(*this);
  } else if (was_full || is_outranked()) {
    queue_->dispatcher().resume(*this);
  }
}

void ConsumerLink::on_queue_deleted() {
  // With its vhost the whole session ends, and says why.
  if (!links_.is_closing() && !links_.session_.vhost().deleted()) links_.sink_.on_cancelled(*this);
  links_.forget(*this);
}

}  // namespace waybill::session
