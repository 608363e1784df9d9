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
  const Result<> found = step.kind == Kind::exchange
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
  if (sessions_.alarm().empty()) blocked_by_.clear();
  return Progress::done;
}

Progress LocalEnd::flush() {
  if (!failure().empty()) return Progress::done;
  if (lacked_room_ && listener_.has_room()) {
    lacked_room_ = false;
    consumers_->resume();
  }
  const bool was_put_off = std::exchange(is_put_off_, false);
  if (!steps_.empty()) return Progress::more;
  return was_put_off ? Progress::waiting : Progress::done;
}

void LocalEnd::subscribe(const Subscription& subscription) {
  const auto link = consumers_->subscribe(subscription.queue, {.tag = subscription.tag,
                                                               .arguments = subscription.arguments,
                                                               .no_ack = subscription.no_ack,
                                                               .prefetch = subscription.prefetch});
  if (!link) return fail(link.error().text);
  consumer_tag_ = (*link)->tag;
  consuming_ = Consuming::yes;
}

void LocalEnd::unsubscribe() {
  consumers_->unsubscribe(consumer_tag_);
  consuming_ = Consuming::no;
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
  lacked_room_ = !listener_.has_room();
  return !lacked_room_;
}

void LocalEnd::deliver(session::ConsumerLink& /*link*/, std::uint64_t tag,
                       const broker::Message& message, bool redelivered) {
  const std::string_view body = message.body.bytes;
  listener_.on_delivery({message.exchange, message.routing_key, message.properties, body.size()},
                        tag, redelivered);
  if (!body.empty()) listener_.on_body(body);
  listener_.wake();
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
