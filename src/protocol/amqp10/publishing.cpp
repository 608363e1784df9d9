#include "protocol/amqp10/publishing.h"

#include "protocol/amqp10/management.h"
#include "protocol/connections.h"

namespace waybill::protocol::amqp10 {
namespace {

/// It is renewed as messages are handled, so the broker's own back-pressure is what holds it back.
constexpr std::uint32_t kLinkCredit = 8192;

tl::unexpected<Error> refuse_unreadable(const std::string& reason) {
  return fail(Scope::link, condition::kDecodeError, "failed to parse message: {}", reason);
}

Result<> check_first(const wire::Transfer& transfer) {
  if (transfer.resume)
    return fail(Scope::link, condition::kNotImplemented, "a delivery cannot be resumed");
  if (!transfer.delivery_id) {
    return fail(Scope::session, condition::kInvalidField,
                "the first transfer of a delivery lacks its delivery-id");
  }
  if (transfer.format == 0) return {};
  return fail(Scope::link, condition::kNotImplemented, "message-format {} is not supported",
              transfer.format);
}

}  // namespace

Publishing::Publishing(Channel& channel, Windows& windows, Detacher& detacher,
                       const session::LinkOwner& owner, Management& management)
    : Task(broker::Stage::background, channel.connection().vhost().id()),
      channel_(channel),
      session_(channel.connection().session()),
      limits_(session_.sessions().limits()),
      windows_(windows),
      detacher_(detacher),
      owner_(owner),
      management_(management),
      incoming_(channel.connection().connections().incoming()),
      outcomes_(windows),
      link_(session_),
      rights_version_(session_.rights().version()) {
  session_.add(*this);
  link_.enable_confirms([this](const session::Confirms::Range& range) {
    if (channel_.is_heard()) outcomes_.on_confirmed(range);
  });
}

void Publishing::review() {
  const std::uint64_t version = session_.rights().version();
  if (std::exchange(rights_version_, version) == version || all_.empty()) return;
  review_from_ = 0;
  session_.broker().scheduler().wake(*this);
}

Progress Publishing::run() {
  WorkMeter& meter = session_.broker().meter();
  if (!channel_.is_open() || !channel_.is_heard()) return Progress::done;
  for (auto next = all_.lower_bound(review_from_); next != all_.end();) {
    const IncomingLink& link = (next++)->second;
    review_from_ = link.handle + 1;
    meter.add(cost::kLookUp);
    const bool has_target = !link.is_management && !link.address.empty();
    if (const auto allowed = check_right(link.target); has_target && !allowed) {
      end(link, error_of(Scope::link, condition::kUnauthorized, allowed.error().text));
    }
    if (meter.slice_is_used()) return Progress::more;
  }
  return Progress::done;
}

void Publishing::end(const IncomingLink& link, const Error& error) {
  link_.tell_confirms();
  detacher_.detach(link, error);
  forget(link.handle);
}

broker::Result<> Publishing::check_right(const Address& target) const {
  return session_.rights().check(access::Access::write, broker::Kind::exchange, target.exchange);
}

Result<> Publishing::check_target(const Address& target) const {
  const broker::Vhost& vhost = session_.vhost();
  const auto valid = check_right(target)
                         .and_then([&] { return vhost.exchange(target.exchange); })
                         .and_then([](const broker::Exchange* found) {
                           return session::check_publishable(*found);
                         });
  if (!valid) return refuse(valid.error());
  if (!target.is_queue() || broker::is_reply_address(target.routing_key)) return {};
  const auto queue = vhost.queue(target.routing_key);
  return queue ? Result<>() : refuse(queue.error());
}

Result<> Publishing::attach(Link link, const wire::Attach& answer) {
  Address target;
  if (!link.is_management && !link.address.empty()) {
    auto valid = Address::parse(link.address).and_then([&](Address parsed) {
      return check_target(target = std::move(parsed));
    });
    if (!valid) return valid;
  }
  windows_.send_after_detaches(answer);
  link.credit = kLinkCredit;
  link.message_bytes_max = limits_.message_bytes_max;
  send_flow(all_[answer.handle] = {std::move(link), "", std::move(target)});
  return {};
}

void Publishing::send_flow(const IncomingLink& link) {
  windows_.send_after_detaches(wire::Flow{
      .handle = link.handle, .delivery_count = link.delivery_count, .credit = link.credit});
}

void Publishing::on(IncomingLink& link, const wire::Flow& flow) {
  // A sender may give credit up by counting on. One that has overtaken its transfers has not.
  const bool skips = !channel_.is_held_up() && !link.gathering &&
                     flow.delivery_count.value_or(link.delivery_count) != link.delivery_count;
  if (skips) {
    link.delivery_count = *flow.delivery_count;
    link.credit = kLinkCredit;
  }
  if (skips || flow.echo) send_flow(link);
}

[[gnu::flatten]] Result<> Publishing::on(IncomingLink& link, const wire::Transfer& transfer,
                                         std::string_view payload) {
  Result<bool> taken = take(link, transfer, payload);
  incoming_.trim();
  if (taken == false) return {};
  windows_.count_incoming(payload.size());
  if (!taken) [[unlikely]] {
    if (taken.error().scope > Scope::link) return tl::unexpected(std::move(taken.error()));
    end(link, taken.error());
    return {};
  }
  if (link.gathering) return {};
  ++link.delivery_count;
  if (--link.credit <= kLinkCredit / 2) [[unlikely]] {
    link.credit = kLinkCredit;
    send_flow(link);
  }
  return {};
}

Result<bool> Publishing::take(IncomingLink& link, const wire::Transfer& transfer,
                              std::string_view payload) {
  if (link.gathering || transfer.more || transfer.aborted ||
      payload.size() > limits_.message_bytes_max) [[unlikely]] {
    return take_piece(link, transfer, payload);
  }
  if (auto valid = check_first(transfer); !valid) return tl::unexpected(std::move(valid.error()));
  if (!link.is_management && !is_admitted()) return false;
  if (const auto valid = incoming_.read(payload, limits_.table_nesting_max); !valid)
    return refuse_unreadable(valid.error());
  return publish(link,
                 {*transfer.delivery_id, transfer.settled || link.sender_settles == wire::kSettled},
                 nullptr);
}

Result<bool> Publishing::take_piece(IncomingLink& link, const wire::Transfer& transfer,
                                    std::string_view payload) {
  session_.broker().meter().add(cost::kLookUp);
  if (transfer.aborted) {
    link.gathering.reset();
    return true;
  }
  if (!link.gathering) {
    if (auto valid = check_first(transfer); !valid) return tl::unexpected(std::move(valid.error()));
    if (!link.is_management && !is_admitted()) return false;
  } else if (transfer.delivery_id.value_or(link.gathering->delivery_id) !=
             link.gathering->delivery_id) {
    return fail(Scope::session, condition::kInvalidField,
                "delivery {} begins before delivery {} is whole", *transfer.delivery_id,
                link.gathering->delivery_id);
  }
  const bool is_first = !link.gathering;
  if (is_first) {
    link.gathering =
        std::make_unique<Gathering>(session_, owner_, [this](const broker::Error& error) {
          channel_.connection().fail_for(Closure::stalled, error.text);
        });
    link.gathering->delivery_id = *transfer.delivery_id;
  }
  Gathering& message = *link.gathering;
  // If it is whole, this is its last transfer again, whose publish had to wait.
  if (!message.is_whole) {
    const auto admission = message.add(payload);
    if (!admission) return tl::unexpected(admission.error());
    if (!channel_.proceeds(*admission)) {
      if (is_first) link.gathering.reset();
      return false;
    }
    message.settled |= transfer.settled || link.sender_settles == wire::kSettled;
    message.is_whole = !transfer.more;
    if (transfer.more) return true;
  }
  if (const auto valid = message.read_into(incoming_); !valid)
    return refuse_unreadable(valid.error());
  Result<bool> published = publish(link, {message.delivery_id, message.settled}, message.buffer());
  if (published == true) link.gathering.reset();
  return published;
}

Result<> Publishing::follow_to(IncomingLink& link) {
  if (!incoming_.to()) {
    return fail(Scope::delivery, condition::kPreconditionFailed,
                "anonymous terminus requires 'to' address to be set");
  }
  auto target = Address::parse(*incoming_.to());
  if (!target)
    return fail(Scope::delivery, condition::kPreconditionFailed, "{}", target.error().text);
  link.target = std::move(*target);
  link.last_to = *incoming_.to();
  return {};
}

Result<bool> Publishing::publish(IncomingLink& link, Delivery delivery, store::BodyBuffer* buffer) {
  // Each section beside the payload has been checked and converted.
  session_.broker().meter().add(cost::kMessage + incoming_.envelope().size());
  if (link.is_management) [[unlikely]] {
    return manage(link, delivery);
  }
  if (link.address.empty() && (link.last_to.empty() || incoming_.to() != link.last_to)) {
    if (auto found = follow_to(link); !found) return reject(delivery, std::move(found.error()));
  }
  const auto published = link_.publish(
      link.target.exchange,
      broker::publication_of(incoming_, link.target.routing_key, !delivery.settled, buffer),
      broker::Commit::if_warm, !delivery.settled);
  if (!published) return on_refused(link, delivery, published.error());
  if (published->deferred) return channel_.proceeds(Progress::waiting);
  if (!published->routed) return on_unrouted(link, delivery);
  if (!delivery.settled) outcomes_.expect(delivery.id, wire::Type::accepted);
  return true;
}

Result<bool> Publishing::manage(const IncomingLink& link, Delivery delivery) {
  Result<bool> done = management_.on_request(link.name, incoming_);
  if (done == true && !delivery.settled)
    outcomes_.settle(delivery.id, delivery.id, {wire::Type::accepted});
  return done;
}

Result<bool> Publishing::on_unrouted(const IncomingLink& link, Delivery delivery) {
  const std::string& queue = link.target.routing_key;
  const bool is_deleted = !link.address.empty() && link.target.is_queue() &&
                          !broker::is_reply_address(queue) &&
                          session_.vhost().find_queue(queue) == nullptr;
  // Given an outcome first, clients would not report the link's error.
  if (!delivery.settled)
    outcomes_.expect(delivery.id, is_deleted ? wire::Type::unknown : wire::Type::released);
  if (!is_deleted) return true;
  return fail(Scope::link, condition::kResourceDeleted, "{} is deleted",
              session_.vhost().label(broker::Kind::queue, queue));
}

Result<bool> Publishing::on_refused(const IncomingLink& link, Delivery delivery,
                                    const broker::Error& error) {
  const auto& user_id = incoming_.properties().user_id;
  if (error.fault == broker::Fault::invalid && user_id &&
      !session_.rights().check_user_id(*user_id)) {
    return fail(Scope::link, condition::kUnauthorized, "{}", error.text);
  }
  const bool is_of_message = link.address.empty() || error.fault == broker::Fault::invalid;
  Error refusal = refuse(error, is_of_message ? Scope::delivery : Scope::link).value();
  if (refusal.scope == Scope::link && !delivery.settled)
    outcomes_.settle(delivery.id, delivery.id, {wire::Type::released});
  return reject(delivery, std::move(refusal));
}

Result<bool> Publishing::reject(Delivery delivery, Error error) {
  if (error.scope != Scope::delivery || delivery.settled) return tl::unexpected(std::move(error));
  outcomes_.settle(delivery.id, delivery.id, {wire::Type::rejected, error.on_wire()});
  return true;
}

}  // namespace waybill::protocol::amqp10
