#include "protocol/amqp091/consuming.h"

#include <algorithm>
#include <array>
#include <vector>

#include "session/topology.h"

namespace waybill::protocol::amqp091 {
namespace {

/// What a content header frame takes beside its properties.
constexpr std::size_t kHeaderFrameBytes = amqp::kFrameOverhead + 12;

/// A body of this size would fill the output and be sent by itself anyway.
constexpr std::size_t kUncopiedBodyBytesMin = 96U << 10U;

/// Writes a body's frames around its bytes, which stay where they are.
void write_body_through(Output& output, std::uint16_t channel, std::string_view body,
                        std::size_t frame_max) {
  const std::size_t part_max = frame_max - amqp::kFrameOverhead;
  std::array<char, amqp::kFrameHeaderSize> full{};
  std::array<char, amqp::kFrameHeaderSize> last{};
  amqp::put_frame_header(full.data(), amqp::FrameType::body, channel, part_max);
  amqp::put_frame_header(last.data(), amqp::FrameType::body, channel, body.size() % part_max);
  std::vector<std::string_view> pieces;
  while (!body.empty()) {
    const std::string_view part = body.substr(0, part_max);
    const auto& header = part.size() == part_max ? full : last;
    pieces.insert(pieces.end(), {{header.data(), header.size()}, part, {&amqp::kFrameEnd, 1}});
    body.remove_prefix(part.size());
  }
  output.write_through(std::move(pieces));
}

/// Celery's kombu takes any server but RabbitMQ to follow the specification, where basic.qos
/// without `global` is for the whole channel. It raises the prefetch of running consumers that way.
bool qos_is_channel_wide(const Connection& connection) {
  const auto product = amqp::Table(connection.info().client_properties).find("product");
  return product && product->raw == "py-amqp" &&
         connection.sessions().limits().product != "RabbitMQ";
}

}  // namespace

Consuming::Consuming(Channel& channel, const Declaring& declaring)
    : channel_(channel),
      output_(channel.connection().output()),
      declaring_(declaring),
      frame_max_(channel.connection().info().frame_max),
      links_(channel.connection().session(), *this) {}

bool Consuming::has_room() {
  if (output_.has_room()) [[likely]] {
    return true;
  }
  output_.call_on_room(room_wait_, last_delivery_);
  return false;
}

void Consuming::on_room() {
  links_.resume();
  // A get may be waiting.
  if (channel_.is_held_up()) channel_.connection().sessions().ask_for_turn();
}

[[gnu::flatten]] void Consuming::deliver(session::ConsumerLink& link, std::uint64_t tag,
                                         const broker::Message& message, bool redelivered) {
  Buffer& out = output_.frames();
  const std::uint16_t number = channel_.number();
  if (link.kind() == session::ConsumerLink::Kind::get) {
    const auto left = std::min<std::uint64_t>(link.queue()->ready().count, UINT32_MAX);
    write_method(out, number,
                 amqp::BasicGetOk{tag, redelivered, message.exchange, message.routing_key,
                                  static_cast<std::uint32_t>(left)});
  } else {
    write_method(
        out, number,
        amqp::BasicDeliver{link.tag, tag, redelivered, message.exchange, message.routing_key});
  }
  if (link.body_stream || message.body.size >= kUncopiedBodyBytesMin ||
      message.properties.size() > frame_max_ - kHeaderFrameBytes) [[unlikely]] {
    return deliver_large(link, message);
  }
  write_message(out, number, message.properties, message.body.bytes, frame_max_);
  last_delivery_ = output_.note_delivery();
}

void Consuming::deliver_large(session::ConsumerLink& link, const broker::Message& message) {
  // The properties have to fit one frame, and their publisher could not allow for a last error.
  const std::string properties =
      broker::with_shorter_error(message.properties, frame_max_ - kHeaderFrameBytes);
  const std::uint16_t number = channel_.number();
  amqp::write_content_header(output_.frames(), number, {message.body.size, properties});
  if (!link.body_stream) write_body_through(output_, number, message.body.bytes, frame_max_);
  last_delivery_ = output_.note_delivery();
  if (!link.body_stream) return;
  output_.add_body(channel_.body_framing(),
                   Output::Source::of(std::shared_ptr(std::move(link.body_stream))),
                   message.body.size);
}

void Consuming::on_cancelled(const session::ConsumerLink& link) {
  if (channel_.connection().info().can("consumer_cancel_notify")) {
    channel_.notify(amqp::BasicCancel{link.tag, true});
  }
}

void Consuming::on_timeout(std::chrono::milliseconds timeout) {
  channel_.close_with(
      {ReplyCode::precondition_failed,
       fmt::format("delivery acknowledgement on channel {} timed out. Timeout value "
                   "used: {} ms. This timeout value can be configured with "
                   "x-consumer-timeout",
                   channel_.number(), timeout.count())},
      0);
}

Result<> Consuming::on(const amqp::BasicQos& method) {
  if (method.prefetch_size != 0) {
    return fail(ReplyCode::not_implemented, "prefetch_size!=0 ({})", method.prefetch_size);
  }
  const bool global = method.global || qos_is_channel_wide(channel_.connection());
  // As on RabbitMQ, a limit for each consumer lifts an earlier one for the channel.
  links_.set_shared_prefetch(global ? method.prefetch_count : 0, method.global);
  if (!global) prefetch_ = method.prefetch_count;
  if (!method.global) has_own_prefetch_ = method.prefetch_count != 0;
  channel_.send(amqp::BasicQosOk{});
  return {};
}

Result<> Consuming::check_stream_consumer(std::string_view queue, bool no_ack) const {
  const auto found = session::Topology(channel_.connection().session()).readable_queue(queue);
  if (!found || (*found)->stream() == nullptr) return {};
  const std::string label = (*found)->label();
  if (!has_own_prefetch_) {
    return fail(ReplyCode::precondition_failed, "consumer prefetch count is not set for stream {}",
                label);
  }
  if (no_ack) {
    return fail(ReplyCode::not_implemented, "automatic acknowledgement not supported by stream {}",
                label);
  }
  if (links_.shared_prefetch() != 0 && !qos_is_channel_wide(channel_.connection())) {
    return fail(ReplyCode::not_implemented, "{} does not support global qos", label);
  }
  return {};
}

Result<> Consuming::on(const amqp::BasicConsume& method) {
  if (links_.all().contains(method.consumer_tag)) {
    return fail(ReplyCode::not_allowed, "attempt to reuse consumer tag '{}'", method.consumer_tag);
  }
  return declaring_.queue_name(method.queue)
      .and_then([&](const std::string& queue) {
        return check_stream_consumer(queue, method.no_ack).and_then([&] {
          return with_reply_code(links_.subscribe(
              queue, {std::string(method.consumer_tag), std::string(method.arguments.raw()),
                      method.no_ack, method.exclusive, prefetch_}));
        });
      })
      .map([&](const session::ConsumerLink* link) {
        if (!method.no_wait) channel_.send(amqp::BasicConsumeOk{link->tag});
      });
}

Result<> Consuming::on(const amqp::BasicCancel& method) {
  const store::Store& store = channel_.connection().sessions().broker().store();
  const store::Offset defined = store.catalog_end();
  links_.unsubscribe(method.consumer_tag);
  if (method.no_wait) return {};
  // If that deleted a durable queue, it must stay deleted.
  channel_.send_when_committed(
      defined == store.catalog_end() ? store::Offset{} : store.catalog_end(),
      amqp::BasicCancelOk{method.consumer_tag});
  return {};
}

Result<> Consuming::on(const amqp::BasicGet& method) {
  using Outcome = broker::Dispatcher::Outcome;
  return declaring_.queue_name(method.queue)
      .and_then([&](const std::string& queue) {
        return with_reply_code(links_.get(queue, method.no_ack));
      })
      .map([this](Outcome outcome) {
        if (outcome == Outcome::empty) channel_.send(amqp::BasicGetEmpty{});
        if (outcome == Outcome::more) channel_.retry(Channel::Wait::slice);
        if (outcome == Outcome::waiting) channel_.retry(Channel::Wait::turn);
      });
}

Result<> Consuming::answer(std::uint64_t tag, bool multiple, session::Answer how) {
  session::Deliveries& deliveries = links_.deliveries();
  if (!multiple) return with_reply_code(deliveries.answer(tag, how));
  const auto progress = deliveries.answer_through(tag, how);
  if (!progress) return refuse(progress.error());
  (void)channel_.proceeds(*progress);
  return {};
}

Result<> Consuming::on(const amqp::BasicAck& method) {
  return answer(method.delivery_tag, method.multiple, std::nullopt);
}

Result<> Consuming::on(const amqp::BasicNack& method) {
  return answer(method.delivery_tag, method.multiple,
                method.requeue ? broker::Return::nack : broker::Return::nack_without_requeue);
}

Result<> Consuming::on(const amqp::BasicReject& method) {
  return answer(method.delivery_tag, false,
                method.requeue ? broker::Return::reject : broker::Return::reject_without_requeue);
}

Result<bool> Consuming::recover(bool requeue) {
  if (!requeue) return fail(ReplyCode::not_implemented, "requeue=false");
  return channel_.proceeds(links_.deliveries().recover());
}

Result<> Consuming::on(const amqp::BasicRecoverAsync& method) {
  return recover(method.requeue).map([](bool /*done*/) {});
}

Result<> Consuming::on(const amqp::BasicRecover& method) {
  if (!has_recovered_) {
    const Result<bool> done = recover(method.requeue);
    if (!done) return tl::unexpected(done.error());
    if (!*done) return {};
  }
  has_recovered_ = !channel_.connection().session().changes().are_visible();
  has_recovered_ ? channel_.retry(Channel::Wait::turn) : channel_.send(amqp::BasicRecoverOk{});
  return {};
}

}  // namespace waybill::protocol::amqp091
