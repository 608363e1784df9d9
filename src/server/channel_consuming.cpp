// Consumers, deliveries, and the answers to them.

#include <algorithm>

#include "base/log.h"
#include "server/channel.h"
#include "server/connections.h"
#include "wire/amqp091/names.h"

namespace waybill::server {
namespace {

/// A direct reply has no queue to wait in. Past this much unread output it is dropped.
constexpr std::size_t kReplyOutputBytesMax = 64U << 20U;

/// A channel may hold this many deliveries however many the others hold.
constexpr std::size_t kUnackedAssured = 256;

}  // namespace

bool Channel::may_deliver(bool no_ack) {
  if (no_ack && !prefetch_stops_no_ack_) return true;
  if (global_prefetch_ != 0 && prefetched_ >= global_prefetch_) return false;
  if (no_ack) return true;
  if (unacked_.size() >= limits_.unacked_max) return false;
  if (unacked_.size() < kUnackedAssured || !connection_.registry().has_too_many_unacked())
    return true;
  short_of_memory_ = true;
  enlist();
  return false;
}

bool Subscription::takes_whole(std::size_t body_bytes) {
  // A message reaches a stream by way of the disk.
  return channel.connection_.registry().affords_output(body_bytes) ||
         !channel.store_.trouble().empty();
}

[[gnu::flatten]] bool Subscription::has_room() {
  Connection& connection = channel.connection_;
  if (kind == Kind::reply) return connection.output_bytes() < kReplyOutputBytesMax;
  if (!no_ack && prefetch != 0 && unacked >= prefetch) return false;
  if (channel.may_deliver(no_ack) && connection.has_room(channel)) return true;
  if (!std::exchange(starved, true)) channel.starved_.push_back(this);
  return false;
}

[[gnu::flatten]] void Subscription::deliver(const broker::Delivery& delivery,
                                            const broker::Message& message, bool redelivered) {
  Connection& connection = channel.connection_;
  Buffer& out = connection.out();
  const std::uint64_t delivery_tag = last_delivery_tag = ++channel.last_tag_;
  if (kind == Kind::get) {
    const auto left = std::min<std::uint64_t>(queue->ready().count, UINT32_MAX);
    write_method(out, channel.number_,
                 amqp::BasicGetOk{delivery_tag, redelivered, message.exchange, message.routing_key,
                                  static_cast<std::uint32_t>(left)});
  } else {
    write_method(
        out, channel.number_,
        amqp::BasicDeliver{tag, delivery_tag, redelivered, message.exchange, message.routing_key});
  }
  if (body_stream) [[unlikely]] {
    amqp::write_content_header(out, channel.number_, {delivery.row.body_bytes, message.properties});
    connection.send_body(channel.number_, std::move(body_stream));
  } else {
    channel.send_content(message.properties, message.body.bytes);
  }
  connection.note_delivered();
  if (!no_ack) channel.await_answer(*this, delivery);
}

void Subscription::on_queue_deleted() {
  channel.tell_cancelled(*this);
  channel.forget(*this);
}

void Channel::tell_cancelled(const Subscription& subscription) {
  if (connection_.can("consumer_cancel_notify")) send(amqp::BasicCancel{subscription.tag, true});
}

std::chrono::milliseconds Channel::timeout_of(const broker::Queue& queue) const {
  const auto& own = queue.settings().consumer_timeout;
  return own ? ceil<std::chrono::milliseconds>(*own) : limits_.consumer_timeout;
}

void Channel::await_answer(Subscription& subscription, const broker::Delivery& delivery) {
  const SteadyTime now = connection_.registry().now();
  const bool consumed = subscription.kind == Subscription::Kind::consume;
  unacked_.add({last_tag_, delivery, consumed ? &subscription : nullptr, now, consumed});
  ++subscription.unacked;
  ++connection_.registry().unacked;
  prefetched_ += consumed ? 1 : 0;
  if (const SteadyTime deadline = now + timeout_of(*delivery.queue); deadline < timeouts_at_) {
    timeouts_at_ = deadline;
    connection_.wake_by(deadline);
  }
}

void Channel::check_timeouts_again() {
  if (unacked_.size() == 0) return;
  timeouts_at_ = connection_.registry().now();
  connection_.wake_by(timeouts_at_);
}

SteadyTime Channel::keep_timeouts() {
  const SteadyTime now = connection_.registry().now();
  unacked_.release_memory();
  if (now < timeouts_at_) return timeouts_at_;
  // Its acks may be among the frames that the broker itself has put off.
  if (paused()) return timeouts_at_ = now + std::chrono::seconds(1);
  timeouts_at_ = SteadyTime::max();
  for (const Unacked::Entry& entry : unacked_.entries()) {
    if (!entry.open()) continue;
    const auto timeout = timeout_of(*entry.delivery.queue);
    if (entry.since + timeout <= now) {
      close_with({ReplyCode::precondition_failed,
                  fmt::format("delivery acknowledgement on channel {} timed out. Timeout value "
                              "used: {} ms. This timeout value can be configured with "
                              "x-consumer-timeout",
                              number_, timeout.count())},
                 0);
      return timeouts_at_ = SteadyTime::max();
    }
    timeouts_at_ = std::min(timeouts_at_, entry.since + timeout);
  }
  return timeouts_at_;
}

void Channel::on_room() {
  lacks_room = false;
  resume_starved();
}

void Channel::resume_starved() {
  if (starved_.empty()) return;
  if (starved_.size() > 1) std::ranges::sort(starved_, {}, &Subscription::last_delivery_tag);
  for (Subscription* subscription : starved_) {
    subscription->starved = false;
    subscription->queue->dispatcher().resume(*subscription);
  }
  starved_.clear();
}

Result<> Channel::on(const amqp::BasicQos& method) {
  if (method.prefetch_size != 0) {
    return fail(ReplyCode::not_implemented, "prefetch_size!=0 ({})", method.prefetch_size);
  }
  const bool global = method.global || connection_.qos_is_channel_wide();
  // As on RabbitMQ, a limit for each consumer lifts an earlier one for the channel.
  global_prefetch_ = global ? method.prefetch_count : 0;
  prefetch_stops_no_ack_ = method.global;
  if (!global) prefetch_ = method.prefetch_count;
  resume_starved();
  send(amqp::BasicQosOk{});
  return {};
}

Result<> Channel::subscribe_to_replies(Subscription& subscription) {
  if (!subscription.no_ack) {
    return fail(ReplyCode::precondition_failed, "reply consumer cannot acknowledge");
  }
  if (!reply_address_.empty()) {
    return fail(ReplyCode::precondition_failed, "reply consumer already set");
  }
  subscription.kind = Subscription::Kind::reply;
  reply_address_ = random_name(fmt::format("{}.", broker::kReplyQueue));
  vhost().reply_addresses().add(reply_address_, subscription);
  return {};
}

Result<> Channel::on(const amqp::BasicConsume& method) {
  if (subscriptions_.contains(method.consumer_tag)) {
    return fail(ReplyCode::not_allowed, "attempt to reuse consumer tag '{}'", method.consumer_tag);
  }
  auto subscription = std::make_unique<Subscription>(*this, Subscription::Kind::consume, nullptr);
  subscription->tag = method.consumer_tag.empty() ? random_name("amq.ctag-") : method.consumer_tag;
  subscription->no_ack = method.no_ack;
  subscription->exclusive = method.exclusive;
  const auto moving = method.arguments.find(amqp::kMovingName);
  subscription->wants_ttl_left = moving && moving->as_flag() == true;
  moves_messages_ |= subscription->wants_ttl_left;
  subscription->prefetch = prefetch_;
  subscription->arguments = method.arguments.raw();
  const auto attach = [&](broker::Queue* queue) -> Result<> {
    if (const auto priority = method.arguments.find("x-priority")) {
      if (!priority->as_integer()) {
        return fail(ReplyCode::precondition_failed,
                    "invalid arg 'x-priority' for {}: expected an integer", queue->label());
      }
      subscription->priority = *priority->as_integer();
    }
    subscription->queue = queue;
    return queue->dispatcher().attach(*subscription);
  };
  Result<> attached = method.queue == broker::kReplyQueue
                          ? subscribe_to_replies(*subscription)
                          : readable_queue(method.queue).and_then(attach);
  if (!attached) return attached;
  if (!method.no_wait) send(amqp::BasicConsumeOk{subscription->tag});
  ++connection_.consumers;
  const std::string tag = subscription->tag;
  subscriptions_.emplace(tag, std::move(subscription));
  return {};
}

void Channel::forget(Subscription& subscription) {
  for (Unacked::Entry& entry : unacked_.entries()) {
    if (subscription.unacked == 0) break;
    if (entry.consumer != &subscription || !entry.open()) continue;
    entry.consumer = nullptr;
    --subscription.unacked;
  }
  if (subscription.starved) std::erase(starved_, &subscription);
  --connection_.consumers;
  subscriptions_.erase(subscriptions_.find(subscription.tag));
}

void Channel::unsubscribe(Subscription& subscription, bool may_delete_queue) {
  if (subscription.queue == nullptr) {
    vhost().reply_addresses().remove(std::exchange(reply_address_, {}));
  } else if (may_delete_queue) {
    vhost().detach(*subscription.queue, subscription);
  } else {
    subscription.queue->dispatcher().detach(subscription);
  }
  forget(subscription);
}

void Channel::cancel_consumers(broker::Return how) {
  std::vector<Subscription*> all;
  for (const auto& [tag, subscription] : subscriptions_) all.push_back(subscription.get());
  for (Subscription* subscription : all)
    unsubscribe(*subscription, how != broker::Return::untouched);
}

void Channel::cancel_forbidden_consumers() {
  std::vector<Subscription*> forbidden;
  for (const auto& [tag, subscription] : subscriptions_) {
    if (subscription->queue == nullptr) continue;
    const auto allowed = connection_.authorize(access::Access::read, broker::Kind::queue,
                                               subscription->queue->name());
    if (allowed) continue;
    log::info("cancelling a consumer of connection {}: {}", connection_.name(),
              allowed.error().text);
    forbidden.push_back(subscription.get());
  }
  for (Subscription* subscription : forbidden) {
    tell_cancelled(*subscription);
    unsubscribe(*subscription, true);
  }
}

Result<> Channel::on(const amqp::BasicCancel& method) {
  const auto found = subscriptions_.find(method.consumer_tag);
  const store::Offset defined = store_.catalog_end();
  if (found != subscriptions_.end()) unsubscribe(*found->second, true);
  if (method.no_wait) return {};
  // If that deleted a durable queue, it must stay deleted.
  send_when_committed(defined == store_.catalog_end() ? store::Offset{} : store_.catalog_end(),
                      amqp::BasicCancelOk{method.consumer_tag});
  return {};
}

Result<> Channel::on(const amqp::BasicCancelOk& /*method*/) { return {}; }

Result<> Channel::on(const amqp::BasicGet& method) {
  const auto queue = readable_queue(method.queue);
  if (!queue) return tl::unexpected(queue.error());
  if (!method.no_ack && unacked_.size() >= limits_.unacked_max) {
    return fail(ReplyCode::precondition_failed,
                "the channel has reached the limit of {} unacknowledged messages",
                limits_.unacked_max);
  }
  (*queue)->touch();
  Subscription getter(*this, Subscription::Kind::get, *queue);
  getter.no_ack = method.no_ack;
  const auto progress = connection_.has_room(*this) ? (*queue)->dispatcher().take(getter)
                                                    : broker::Dispatcher::Outcome::waiting;
  if (progress == broker::Dispatcher::Outcome::empty ||
      (progress == broker::Dispatcher::Outcome::waiting && (*queue)->dispatcher().withholds())) {
    send(amqp::BasicGetEmpty{});
  } else if (progress != broker::Dispatcher::Outcome::taken) {
    if (progress == broker::Dispatcher::Outcome::more) connection_.registry().ask_for_turn();
    retry_later();
  }
  return {};
}

broker::Delivery Channel::settle(Unacked::Entry& entry) {
  const broker::Delivery delivery = entry.delivery;
  prefetched_ -= entry.prefetched ? 1 : 0;
  if (Subscription* consumer = entry.consumer;
      consumer && (consumer->unacked-- == consumer->prefetch || consumer->is_outranked())) {
    consumer->queue->dispatcher().resume(*consumer);
  }
  unacked_.settle(entry);
  --connection_.registry().unacked;
  return delivery;
}

Result<> Channel::answer(std::uint64_t tag, bool multiple, std::optional<broker::Return> how) {
  std::span<Unacked::Entry> entries = unacked_.entries();
  if (tag != 0 || !multiple) {
    Unacked::Entry* last = unacked_.find(tag);
    if (last == nullptr || last->in_transaction) {
      return fail(ReplyCode::precondition_failed, "unknown delivery tag {}", tag);
    }
    entries = {multiple ? entries.data() : last, last + 1};
  }
  std::vector<broker::Delivery> returned;
  std::uint64_t moved_bytes = 0;
  for (Unacked::Entry& entry : entries) {
    if (!entry.open() || entry.in_transaction) continue;
    if (transaction_) {
      entry.in_transaction = true;
      transaction_->answers.push_back({entry.tag, how});
      moved_bytes += how ? entry.delivery.row.record_bytes : 0;
    } else if (how) {
      returned.push_back(settle(entry));
    } else {
      const broker::Delivery delivery = settle(entry);
      delivery.queue->ack(delivery);
    }
  }
  if (transaction_) {
    return check_transaction_size(moved_bytes).map([&] { transaction_->add(moved_bytes); });
  }
  resume_starved();
  if (how) {
    broker::Returns& returns = connection_.changes().returns(vhost());
    for (const broker::Delivery& delivery : returned) returns.add(delivery, *how);
    returns.start();
  }
  connection_.changes().note();
  return {};
}

Result<> Channel::on(const amqp::BasicAck& method) {
  return answer(method.delivery_tag, method.multiple, std::nullopt);
}

Result<> Channel::on(const amqp::BasicNack& method) {
  return answer(method.delivery_tag, method.multiple,
                method.requeue ? broker::Return::nack : broker::Return::nack_without_requeue);
}

Result<> Channel::on(const amqp::BasicReject& method) {
  return answer(method.delivery_tag, false,
                method.requeue ? broker::Return::reject : broker::Return::reject_without_requeue);
}

void Channel::give_back_all(broker::Return how) {
  std::vector<broker::Delivery> returned;
  for (Unacked::Entry& entry : unacked_.entries()) {
    if (entry.open() && (!entry.in_transaction || !transaction_)) returned.push_back(settle(entry));
  }
  resume_starved();
  // After a stop they are simply still there.
  if (how == broker::Return::untouched || returned.empty()) return;
  broker::Returns& returns = connection_.changes().returns(vhost());
  for (const broker::Delivery& delivery : returned) {
    returns.add(delivery, moves_messages_ ? broker::Return::untouched : how);
  }
  returns.start();
}

Result<> Channel::on(const amqp::BasicRecoverAsync& method) {
  if (!method.requeue) return fail(ReplyCode::not_implemented, "requeue=false");
  give_back_all(broker::Return::closed);
  return {};
}

Result<> Channel::on(const amqp::BasicRecover& method) {
  return on(amqp::BasicRecoverAsync{method.requeue}).map([this] { send(amqp::BasicRecoverOk{}); });
}

}  // namespace waybill::server
