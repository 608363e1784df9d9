#include "links/ends/local_end.h"

#include "session/topology.h"

namespace waybill::links {

using broker::Result;

LocalEnd::LocalEnd(session::Sessions& sessions, const Address& address, const Owner& owner,
                   Listener& listener)
    : End(address, listener), sessions_(sessions) {
  broker::Vhost* vhost = sessions.broker().find_vhost(address.url.vhost);
  if (vhost == nullptr) {
    fail(fmt::format("vhost '{}' not found", address.url.vhost));
    return;
  }
  session_.emplace(sessions, sessions.new_id(), *vhost, owner,
                   [this](const broker::Error& error) { fail(error.text); });
  session_->check_entry();
  session_->let_pass_memory_alarm();
  consumers_.emplace(*session_, static_cast<DeliverySink&>(*this));
  publisher_.emplace(*session_);
  peer_ = {sessions.cluster_name(), true, true};
  is_open_ = true;
}

Result<> LocalEnd::take(const Find& step) {
  session::Topology topology(*session_);
  const broker::Declaration& wanted = step.declaration;
  const auto ignore = [](auto* /*holder*/) {};
  found_ = {};
  Result<> found = step.kind == Kind::exchange
                       ? topology.exchange(wanted.name).map(ignore)
                       : topology.queue(wanted.name).map([this](broker::Queue* queue) {
                           found_.messages = queue->ready().count;
                         });
  found_.existed = found.has_value();
  if (found || found.error().fault != broker::Fault::not_found ||
      step.if_missing == Find::IfMissing::fail) {
    return found;
  }
  if (step.if_missing == Find::IfMissing::go_on) return {};
  return step.kind == Kind::exchange ? topology.declare_exchange(wanted).map(ignore)
                                     : topology.declare_queue(wanted, false).map(ignore);
}

Result<> LocalEnd::take(const Bind& step) {
  session::Topology topology(*session_);
  const session::Topology::Binding binding{step.source, step.kind, step.destination,
                                           step.routing_key, amqp::Table(step.arguments)};
  return step.unbinds ? topology.unbind(binding) : topology.bind(binding);
}

Result<> LocalEnd::take(const Delete& step) {
  session::Topology topology(*session_);
  if (step.kind == Kind::exchange) return topology.delete_exchange(step.name, false);
  return topology.delete_queue(step.name, false, false).map([](std::uint64_t /*ready*/) {});
}

Progress LocalEnd::receive() {
  if (session_) session_->check_entry();
  for (; !steps_.empty() && failure().empty(); steps_.pop_front()) {
    if (sessions_.broker().meter().slice_is_used()) return Progress::more;
    const auto done = std::visit([this](const auto& step) { return take(step); }, steps_.front());
    if (!done) fail(done.error().text);
  }
  blocked_by_ = sessions_.alarm();
  if (!blocked_by_.empty()) sessions_.call_on_relief(relief_);
  return can_read_streamed() ? read_streamed() : Progress::done;
}

bool LocalEnd::can_read_streamed() {
  return streamed_ && failure().empty() &&
         (streamed_->has_begun || listener_.has_room(streamed_->body->bytes_left()));
}

Progress LocalEnd::read_streamed() {
  constexpr std::size_t kPieceBytes = 128U << 10U;
  auto& [exchange, routing_key, properties, tag, redelivered, body, has_begun] = *streamed_;
  if (!std::exchange(has_begun, true)) {
    listener_.on_delivery({exchange, routing_key, properties, body->bytes_left()}, tag,
                          redelivered);
  }
  WorkMeter& meter = sessions_.broker().meter();
  for (std::string piece; body->bytes_left() > 0;) {
    if (!piece.empty() && meter.slice_is_used()) return Progress::more;
    piece.resize(std::min<std::size_t>(body->bytes_left(), kPieceBytes));
    meter.add(cost::kSystemCall + (2 * cost::bytes(piece.size())));
    if (!body->read(piece)) {
      if (body->failed()) fail("a message has been damaged on the disk");
      return Progress::waiting;
    }
    listener_.on_body(piece);
  }
  streamed_.reset();
  if (consuming_ == Consuming::stopping) consuming_ = Consuming::no;
  return Progress::done;
}

Progress LocalEnd::flush() {
  if (!failure().empty()) return Progress::done;
  if (lacked_room_ && has_room()) consumers_->resume();
  const bool was_put_off = std::exchange(is_put_off_, false);
  if (!steps_.empty() || (can_read_streamed() && !streamed_->has_begun)) return Progress::more;
  return was_put_off ? Progress::waiting : Progress::done;
}

void LocalEnd::subscribe(const Subscription& subscription) {
  const auto link = consumers_->subscribe(subscription.queue, {.tag = subscription.tag,
                                                               .arguments = subscription.arguments,
                                                               .no_ack = subscription.no_ack,
                                                               .prefetch = subscription.prefetch});
  if (!link) return fail(link.error().text);
  consumer_tag_ = (*link)->tag;
  no_ack_ = subscription.no_ack;
  consuming_ = Consuming::yes;
}

void LocalEnd::unsubscribe() {
  consumers_->unsubscribe(consumer_tag_);
  consuming_ = streamed_ && no_ack_ ? Consuming::stopping : Consuming::no;
}

void LocalEnd::ack(std::uint64_t tag, bool multiple) {
  session::Deliveries& deliveries = consumers_->deliveries();
  if (!multiple) {
    if (const auto done = deliveries.answer(tag, std::nullopt); !done) fail(done.error().text);
    return;
  }
  // A window bounds how many these are.
  const WorkMeter::Slice whole(sessions_.broker().meter(), UINT32_MAX);
  const auto done = deliveries.answer_through(tag, std::nullopt);
  if (!done) fail(done.error().text);
}

bool LocalEnd::has_room() {
  lacked_room_ = streamed_ || !listener_.has_room(0);
  return !lacked_room_;
}

void LocalEnd::deliver(session::ConsumerLink& link, std::uint64_t tag,
                       const broker::Message& message, bool redelivered) {
  listener_.wake();
  if (link.body_stream) {
    streamed_ = Streamed{std::string(message.exchange),
                         std::string(message.routing_key),
                         std::string(message.properties),
                         tag,
                         redelivered,
                         std::move(link.body_stream)};
    return;
  }
  const std::string_view body = message.body.bytes;
  listener_.on_delivery({message.exchange, message.routing_key, message.properties, body.size()},
                        tag, redelivered);
  if (!body.empty()) listener_.on_body(body);
}

void LocalEnd::on_cancelled(const session::ConsumerLink& /*link*/) {
  fail("the queue is deleted, or may no longer be read");
}

void LocalEnd::enable_confirms() {
  publisher_->enable_confirms([this](const session::Confirms::Range& range) {
    listener_.on_confirm(range.last, true, range.taken);
    listener_.wake();
  });
}

Progress LocalEnd::publish(Message& message, bool mandatory) {
  const session::Admission admission = publisher_->admit();
  if (admission == session::Admission::blocked) {
    blocked_by_ = sessions_.alarm();
    sessions_.call_on_relief(relief_);
    return Progress::waiting;
  }
  is_put_off_ = admission == session::Admission::later;
  if (is_put_off_) return Progress::waiting;

  const Head head = message.head();
  parsed_ = amqp::view_properties(head.properties);
  const auto published =
      session::check_body_size(head.body_bytes, sessions_.limits().message_bytes_max).and_then([&] {
        return publisher_->publish(
            head.exchange, {head.routing_key, head.properties, parsed_, message.body(), mandatory});
      });
  if (!published) {
    fail(published.error().text);
    return Progress::waiting;
  }
  is_put_off_ = published->deferred;
  if (is_put_off_) return Progress::waiting;
  if (mandatory && !published->routed) message.refusal = Refusal::unroutable;
  return Progress::done;
}

}  // namespace waybill::links
