#include "protocol/amqp10/consuming.h"

#include <algorithm>

#include "broker/amqp10/filters.h"
#include "broker/amqp10/outcomes.h"
#include "protocol/amqp10/address.h"
#include "session/topology.h"
#include "wire/amqp091/table_builder.h"
#include "wire/amqp10/conversion.h"

namespace waybill::protocol::amqp10 {
namespace {

/// A drain ends within this of its queue's last delivery, or else of the client's making room.
constexpr auto kDrainLookEvery = std::chrono::milliseconds(1);
constexpr auto kHeldDrainLookEvery = std::chrono::milliseconds(50);
/// What a delivery can have beside the message as it was sent.
constexpr std::uint64_t kSectionBytesMax = 1U << 20U;

/// Deliveries count from 0 here, and from 1 in the session layer.
std::uint32_t delivery_id_of(std::uint64_t tag) { return static_cast<std::uint32_t>(tag - 1); }

session::Answer answer_of(const wire::Outcome& outcome) {
  using enum broker::Return;
  if (outcome.type == wire::Type::accepted) return std::nullopt;
  if (outcome.type == wire::Type::rejected) return reject_without_requeue;
  if (outcome.undeliverable) return outcome.failed ? reject_without_requeue : nack_without_requeue;
  return outcome.failed ? reject : nack;
}

broker::Result<std::optional<broker::FailureNote>> note_of(const wire::Outcome& outcome,
                                                           WallTime now) {
  if (!outcome.error.name.empty())
    return broker::note_of_rejected(outcome.error.name, outcome.error.description);
  if (outcome.annotations.is_null()) return std::nullopt;
  return broker::note_of_modified(outcome.annotations, now);
}

std::string consumer_arguments(const wire::Value& properties) {
  Buffer table;
  const auto priority = properties.as_map().value_or(wire::Map()).find("rabbitmq:priority");
  if (priority) wire::add_field(table, "x-priority", *priority);
  return std::string(table.view());
}

}  // namespace

Consuming::Consuming(Channel& channel, Windows& windows, Detacher& detacher)
    : channel_(channel),
      session_(channel.connection().session()),
      output_(channel.connection().output()),
      windows_(windows),
      detacher_(detacher),
      links_(session_, *this) {}

Result<session::ConsumerLink*> Consuming::subscribe(const Link& link, const wire::Terminus& source,
                                                    const wire::Value& properties, Buffer& filter) {
  session::ConsumerLink::Options options{
      .no_ack = link.sender_settles == wire::kSettled, .credit = 0, .handle = link.handle};
  if (link.address.empty()) {
    if (!options.no_ack)
      return fail(Scope::link, condition::kNotImplemented,
                  "a link for direct replies has to be pre-settled");
    const auto consumer = links_.subscribe_to_replies(std::move(options));
    if (!consumer) return refuse(consumer.error());
    return *consumer;
  }
  const auto address = Address::parse(link.address);
  if (!address) return tl::unexpected(address.error());
  if (!address->is_queue())
    return fail(Scope::link, condition::kInvalidField, "the source '{}' is not a queue",
                link.address);
  // One that turns out to be too large for the link has to stay in its queue.
  options.no_ack &=
      link.message_bytes_max >= session_.sessions().limits().message_bytes_max + kSectionBytesMax;
  if (link.name.size() <= UINT8_MAX && !links_.all().contains(link.name)) options.tag = link.name;
  const auto consumer =
      session::Topology(session_)
          .readable_queue(address->routing_key)
          .and_then([&](broker::Queue* queue) {
            if (queue->stream() == nullptr) {
              options.arguments = consumer_arguments(properties);
              return links_.subscribe(queue->name(), std::move(options));
            }
            return broker::stream_request_of(*queue, source.filter, filter)
                .and_then([&](broker::StreamRequest request) {
                  return links_.subscribe(queue->name(), std::move(options), std::move(request));
                });
          });
  if (!consumer) return refuse(consumer.error());
  return *consumer;
}

Result<> Consuming::attach(Link link, wire::Terminus source, const wire::Value& properties,
                           wire::Attach answer) {
  Buffer filter;
  const auto consumer = link.is_management ? nullptr : subscribe(link, source, properties, filter);
  if (!consumer) return tl::unexpected(consumer.error());
  if (link.address.empty()) link.address = wire::queue_address((*consumer)->tag);
  const OutgoingLink& added = all_[answer.handle] = {std::move(link), *consumer};

  source.address = added.address;
  source.filter = wire::Reader(filter.view()).next();
  Buffer encoded;
  wire::Writer writer(encoded);
  source.write(writer, wire::Type::source);
  answer.source = wire::Reader(encoded.view()).next();
  windows_.send_after_detaches(answer);
  return {};
}

void Consuming::forget(std::uint32_t handle) {
  accept_sent_settled();
  draining_.erase(handle);
  const auto link = all_.extract(handle);
  if (link && link.mapped().consumer != nullptr) links_.unsubscribe(link.mapped().consumer->tag);
}

Progress Consuming::release(broker::Return how) {
  accept_sent_settled();
  draining_.clear();
  all_.clear();
  return links_.close(how);
}

void Consuming::on_cancelled(const session::ConsumerLink& consumer) {
  const broker::Queue& queue = *consumer.queue();
  detacher_.detach(
      all_.at(consumer.handle()),
      queue.deleted()
          ? fail(Scope::link, condition::kResourceDeleted, "{} is deleted", queue.label()).value()
          : fail(Scope::link, condition::kUnauthorized, "the user may no longer read {}",
                 queue.label())
                .value());
  draining_.erase(consumer.handle());
  all_.erase(consumer.handle());
}

void Consuming::on_timeout(std::chrono::milliseconds timeout) {
  channel_.fail_with(
      fail(Scope::session, condition::kPreconditionFailed,
           "a delivery was not settled within {} ms, which x-consumer-timeout can change",
           timeout.count())
          .value());
}

bool Consuming::has_room() {
  if (!windows_.is_open() || failure_) return false;
  if (output_.has_room()) [[likely]] {
    return true;
  }
  output_.call_on_room(room_wait_, last_delivery_);
  return false;
}

bool Consuming::has_room_for_reply() {
  return !failure_ && output_.has_room_for_reply() && windows_.may_hold_reply();
}

[[gnu::flatten]] void Consuming::deliver(session::ConsumerLink& consumer, std::uint64_t tag,
                                         const broker::Message& message, bool redelivered) {
  OutgoingLink& link = all_.find(consumer.handle())->second;
  const wire::TransferHead head{channel_.number(), link.handle, delivery_id_of(tag),
                                link.sender_settles == wire::kSettled};
  const wire::Outgoing sections = broker::outgoing_of(message, redelivered);
  const bool fits = consumer.body_stream
                        ? deliver_streamed(link, head, sections)
                        : windows_.deliver(head, link.message_bytes_max,
                                           [&](Buffer& out) { sections.write(out); });
  if (!fits) return refuse_too_large(link);
  ++link.delivery_count;
  --link.credit;
  last_delivery_ = output_.note_delivery();
  if (head.settled && !consumer.no_ack) [[unlikely]] {
    sent_settled_.push_back(tag);
    session_.sessions().call_by(accepting_, session_.sessions().now());
  }
}

void Consuming::accept_sent_settled() {
  for (const std::uint64_t tag : std::exchange(sent_settled_, {})) {
    (void)links_.deliveries().answer(tag, std::nullopt);
  }
}

bool Consuming::deliver_streamed(OutgoingLink& link, const wire::TransferHead& head,
                                 const wire::Outgoing& message) {
  broker::SectionStream sections(message, std::move(link.consumer->body_stream));
  if (sections.bytes_left() > link.message_bytes_max) return false;
  windows_.deliver(head, std::move(sections));
  return true;
}

void Consuming::refuse_too_large(const OutgoingLink& link) {
  failure_ = fail(Scope::session, condition::kMessageSizeExceeded,
                  "a message is larger than the max-message-size of link '{}', {} bytes", link.name,
                  link.message_bytes_max)
                 .value();
  session_.sessions().call_by(failing_, session_.sessions().now());
}

Result<std::uint32_t> Consuming::response_handle(std::string_view name) {
  if (auto room = windows_.check_held(); !room) return tl::unexpected(std::move(room.error()));
  const auto found = std::ranges::find_if(all_, [&](const auto& entry) {
    return entry.second.is_management && entry.second.name == name;
  });
  if (found == all_.end()) {
    return fail(Scope::session, condition::kPreconditionFailed,
                "management link '{}' has no link of that name for its responses", name);
  }
  if (found->second.credit == 0) {
    return fail(Scope::session, condition::kPreconditionFailed,
                "management link '{}' has no credit for the response", name);
  }
  return found->first;
}

void Consuming::send_response(std::uint32_t handle, std::string_view message) {
  OutgoingLink& link = all_.at(handle);
  ++link.delivery_count;
  --link.credit;
  const wire::TransferHead head{channel_.number(), handle,
                                delivery_id_of(links_.deliveries().next_tag()), true};
  windows_.deliver(head, UINT64_MAX, [&](Buffer& out) { out.append(message); });
}

void Consuming::send_flow(const OutgoingLink& link) {
  const broker::Queue* queue = link.consumer != nullptr ? link.consumer->queue() : nullptr;
  const std::uint64_t available =
      queue != nullptr && queue->consumers().is_active(*link.consumer) ? queue->ready().count : 0;
  windows_.send_in_order(wire::Flow{
      .handle = link.handle,
      .delivery_count = link.delivery_count,
      .credit = link.credit,
      .available = static_cast<std::uint32_t>(std::min<std::uint64_t>(available, UINT32_MAX)),
      .drain = link.drains});
}

void Consuming::on(OutgoingLink& link, const wire::Flow& flow) {
  if (flow.credit) {
    const std::uint32_t in_flight = link.delivery_count - flow.delivery_count.value_or(0);
    link.credit = *flow.credit - std::min(in_flight, *flow.credit);
    if (link.consumer != nullptr) link.consumer->set_credit(link.credit);
  }
  link.drains = flow.drain;
  draining_.erase(link.handle);
  if (!flow.drain && !flow.echo) return;
  session_.broker().scheduler().run_quick_deliveries(session_.vhost().id());
  if (!flow.drain) return send_flow(link);
  draining_.insert(link.handle);
  session_.sessions().call_by(drain_look_, session_.sessions().now());
}

bool Consuming::may_get_more(const OutgoingLink& link) {
  broker::Queue* queue = link.consumer != nullptr ? link.consumer->queue() : nullptr;
  if (queue == nullptr || link.credit == 0 || !queue->consumers().is_active(*link.consumer))
    return false;
  const broker::Dispatcher& dispatcher = queue->dispatcher();
  if (dispatcher.expects_returns()) return true;
  return queue->ready().count > 0 && (dispatcher.is_scheduled() || link.consumer->is_starved());
}

void Consuming::end_drains() {
  if (!channel_.is_heard()) return;
  session_.broker().meter().add(draining_.size() * cost::kLookUp);
  std::erase_if(draining_, [this](std::uint32_t handle) {
    OutgoingLink& link = all_.at(handle);
    if (may_get_more(link)) return false;
    link.delivery_count += std::exchange(link.credit, 0);
    if (link.consumer != nullptr) link.consumer->set_credit(0);
    send_flow(link);
    return true;
  });
  if (draining_.empty()) return;
  const bool is_held = !windows_.is_open() || !output_.empty();
  session_.sessions().call_by(
      drain_look_, session_.sessions().now() + (is_held ? kHeldDrainLookEvery : kDrainLookEvery));
}

Result<Progress> Consuming::on(const wire::Disposition& disposition) {
  const wire::Outcome& outcome = disposition.outcome;
  const bool is_terminal = outcome.type >= wire::Type::accepted;
  // What the client sends is settled by the broker first, so there is nothing to learn about that.
  if (disposition.role == wire::kSender || (!is_terminal && !disposition.settled))
    return Progress::done;
  const auto note = note_of(outcome, session_.broker().now());
  if (!note) return refuse(note.error(), Scope::session);

  session::Deliveries& deliveries = links_.deliveries();
  // An id has 32 bits, so it stands for the nearest tag with those.
  const auto newest = static_cast<std::int64_t>(deliveries.last_tag());
  const std::int64_t first =
      newest + static_cast<std::int32_t>(disposition.first - delivery_id_of(deliveries.last_tag()));
  const std::int64_t last = first + (disposition.last - disposition.first);
  const Progress progress = deliveries.answer_between(
      static_cast<std::uint64_t>(std::max<std::int64_t>(first, 0)),
      static_cast<std::uint64_t>(std::max<std::int64_t>(last, 0)), answer_of(outcome), *note);
  if (progress == Progress::done && !disposition.settled) {
    windows_.send(wire::Disposition{
        wire::kSender, disposition.first, disposition.last, true, {outcome.type}});
  }
  return progress;
}

}  // namespace waybill::protocol::amqp10
