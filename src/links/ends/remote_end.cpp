#include "links/ends/remote_end.h"

#include "session/rights.h"

namespace waybill::links {
namespace {

constexpr std::size_t kOutputBytesMax = 128U << 10U;
/// Properties cannot be split, so a broker may send more of them than the frame_max.
constexpr std::uint32_t kFrameBytesAllowed = 1U << 20U;

}  // namespace

RemoteEnd::RemoteEnd(const Environment& environment, const Address& address, std::string_view name,
                     Listener& listener)
    : End(address, listener),
      sessions_(environment.sessions),
      meter_(sessions_.broker().meter()),
      socket_(environment, address, [&listener] { listener.wake(); }),
      handshake_(address, name, socket_.output()),
      handshake_deadline_(
          [this] { fail(fmt::format("no handshake within {} ms", address_.timeout.count())); }) {}

template <typename Method, typename Handle>
void RemoteEnd::with(std::string_view payload, const Handle& handle) {
  const auto method = amqp::decode<Method>(payload);
  if (!method) return fail(method.error().text);
  if constexpr (std::is_void_v<decltype(handle(*method))>) {
    handle(*method);
  } else if (const auto done = handle(*method); !done) {
    fail(done.error().text);
  }
}

Progress RemoteEnd::receive() {
  Progress progress = handle_frames();
  while (progress == Progress::done && failure().empty() && socket_.read()) {
    progress = handle_frames();
  }
  is_backed_up_ = progress == Progress::waiting;
  if (progress == Progress::more) return progress;
  if (!socket_.failure().empty() && !is_closed_) fail(socket_.failure());
  if (!is_open_ && socket_.is_connected()) {
    sessions_.call_by(handshake_deadline_, sessions_.now() + address_.timeout);
  }
  return Progress::done;
}

Progress RemoteEnd::handle_frames() {
  Buffer& input = socket_.input();
  const std::size_t size_max = std::max(handshake_.frame_max(), kFrameBytesAllowed);
  for (bool first = true; failure().empty(); first = false) {
    const amqp::Split split = amqp::split_frame(input.view(), size_max + amqp::kFrameOverhead);
    if (split.status == amqp::SplitStatus::need_more) break;
    if (split.status != amqp::SplitStatus::complete) {
      fail(is_open_ ? "the broker has sent a malformed frame"
                    : "the answer is not AMQP 0-9-1: check the port, and amqp against amqps");
      break;
    }
    if (!first && meter_.slice_is_used()) return Progress::more;
    if (content_.next == Content::Part::header && !content_.is_return) {
      const auto header = amqp::decode_content_header(split.frame.payload);
      content_.body_bytes = header ? header->body_size : 0;
      if (!listener_.has_room(content_.body_bytes)) return Progress::waiting;
    }
    meter_.add(cost::kRow + cost::bytes(split.size));
    on_frame(split.frame);
    input.consume(split.size);
  }
  return Progress::done;
}

void RemoteEnd::on_frame(const amqp::Frame& frame) {
  using enum amqp::FrameType;
  if (frame.type == heartbeat) return;
  const Content::Part expected = frame.channel == kChannel ? content_.next : Content::Part::none;
  if (frame.type == header && expected == Content::Part::header) {
    return on_content_header(frame.payload);
  }
  if (frame.type == body && expected == Content::Part::body) return on_content_body(frame.payload);
  if (frame.type != method || expected != Content::Part::none) {
    return fail("the broker has sent a frame out of turn");
  }
  const amqp::MethodId id = amqp::peek_method_id(frame.payload);
  if (frame.channel == 0) return on_connection_method(id, frame.payload);
  if (frame.channel == kChannel) return on_channel_method(id, frame.payload);
  if (auto done = commands_.on_method(id, frame.payload); !done) fail(std::move(done.error()));
}

void RemoteEnd::on_connection_method(amqp::MethodId method, std::string_view payload) {
  using namespace amqp;
  const auto shake = [this](const auto& step) { return handshake_.on(step); };
  switch (method) {
    case ConnectionStart::kId:
      return with<ConnectionStart>(payload, shake);
    case ConnectionTune::kId:
      socket_.start_heartbeats(address_.heartbeat);
      return with<ConnectionTune>(payload, shake);
    case ConnectionOpenOk::kId:
      return send(ChannelOpen{});
    case ConnectionBlocked::kId:
      return with<ConnectionBlocked>(payload, [this](const auto& blocked) {
        blocked_by_ = blocked.reason.empty() ? "an alarm" : blocked.reason;
      });
    case ConnectionUnblocked::kId:
      return blocked_by_.clear();
    case ConnectionClose::kId:
      write_method(socket_.output(), 0, ConnectionCloseOk{});
      return with<ConnectionClose>(payload, [this](const auto& close) { fail(text_of(close)); });
    case ConnectionCloseOk::kId:
      is_closed_ = is_closing_;
      return;
    default:
      return fail(fmt::format("the broker has sent an unexpected {}", method_name(method)));
  }
}

void RemoteEnd::on_channel_method(amqp::MethodId method, std::string_view payload) {
  using namespace amqp;
  const auto begin_content = [this](const auto& from, bool is_return) {
    content_.next = Content::Part::header;
    content_.is_return = is_return;
    content_.exchange = from.exchange;
    content_.routing_key = from.routing_key;
  };
  switch (method) {
    case BasicDeliver::kId:
      return with<BasicDeliver>(payload, [&](const auto& deliver) {
        if (consuming_ == Consuming::no) return fail("the broker delivers what was not asked for");
        begin_content(deliver, false);
        content_.tag = deliver.delivery_tag;
        content_.redelivered = deliver.redelivered;
      });
    case BasicReturn::kId:
      return with<BasicReturn>(payload, [&](const auto& back) { begin_content(back, true); });
    case BasicAck::kId:
      return with<BasicAck>(payload, [this](const auto& ack) {
        listener_.on_confirm(ack.delivery_tag, ack.multiple, true);
      });
    case BasicNack::kId:
      return with<BasicNack>(payload, [this](const auto& nack) {
        listener_.on_confirm(nack.delivery_tag, nack.multiple, false);
      });
    case ChannelOpenOk::kId:
      handshake_deadline_.unlink();
      peer_ = handshake_.peer();
      peer_.frame_max = handshake_.frame_max();
      is_open_ = true;
      return;
    case BasicConsumeOk::kId:
      return with<BasicConsumeOk>(payload, [this](const auto& started) {
        consumer_tag_ = started.consumer_tag;
        consuming_ = Consuming::yes;
      });
    case BasicCancelOk::kId:
      consuming_ = Consuming::no;
      return;
    case BasicCancel::kId:
      return fail("the broker has cancelled the consumer: the queue is deleted or unavailable");
    case ChannelClose::kId:
      return with<ChannelClose>(payload, [this](const auto& close) { fail(text_of(close)); });
    case ChannelCloseOk::kId:
      return write_method(socket_.output(), 0, ConnectionClose{});
    default:
      return;
  }
}

void RemoteEnd::on_content_header(std::string_view payload) {
  const auto header = amqp::decode_content_header(payload);
  if (!header) return fail(header.error().text);
  content_.missing = content_.body_bytes = header->body_size;
  content_.next = content_.missing > 0 ? Content::Part::body : Content::Part::none;
  const Head head{content_.exchange, content_.routing_key, header->properties, header->body_size};
  if (content_.is_return) {
    content_.properties = head.properties;
    if (head.body_bytes == 0) listener_.on_returned(head, {});
    return;
  }
  const session::Limits& limits = sessions_.limits();
  if (auto fits = session::check_body_size(head.body_bytes, limits.message_bytes_max); !fits) {
    return fail(std::move(fits.error().text));
  }
  if (auto valid = parse_properties(head.properties, parsed_, limits.table_nesting_max); !valid) {
    return fail(std::move(valid.error().text));
  }
  listener_.on_delivery(head, content_.tag, content_.redelivered);
}

void RemoteEnd::on_content_body(std::string_view piece) {
  if (piece.size() > content_.missing) return fail("the broker has sent a body that is too long");
  if (piece.empty()) return;
  if (!content_.is_return) {
    listener_.on_body(piece);
  } else if (content_.missing == content_.body_bytes) {
    listener_.on_returned(
        {content_.exchange, content_.routing_key, content_.properties, content_.body_bytes}, piece);
  }
  content_.missing -= piece.size();
  if (content_.missing == 0) content_.next = Content::Part::none;
}

Progress RemoteEnd::flush() {
  if (is_open_ && !is_closing_ && failure().empty()) commands_.send();
  const bool is_relieved = is_backed_up_ && listener_.has_room(content_.body_bytes);
  socket_.flush(!is_backed_up_ || is_relieved);
  const bool takes_more = output_was_full_ && socket_.output().size() < kOutputBytesMax;
  output_was_full_ = false;
  return is_relieved || takes_more ? Progress::more : Progress::done;
}

void RemoteEnd::subscribe(const Subscription& subscription) {
  if (!subscription.no_ack) send(amqp::BasicQos{.prefetch_count = subscription.prefetch});
  send(amqp::BasicConsume{.queue = subscription.queue,
                          .consumer_tag = subscription.tag,
                          .no_ack = subscription.no_ack,
                          .arguments = amqp::Table(subscription.arguments)});
  consuming_ = Consuming::starting;
}

void RemoteEnd::unsubscribe() {
  send(amqp::BasicCancel{consumer_tag_});
  consuming_ = Consuming::stopping;
}

void RemoteEnd::ack(std::uint64_t tag, bool multiple) { send(amqp::BasicAck{tag, multiple}); }

void RemoteEnd::enable_confirms() { send(amqp::ConfirmSelect{}); }

Progress RemoteEnd::publish(Message& message, bool mandatory) {
  Buffer& out = socket_.output();
  output_was_full_ = out.size() >= kOutputBytesMax;
  if (output_was_full_) return Progress::waiting;
  if (!body_sent_) {
    if (!blocked_by_.empty()) return Progress::waiting;
    const Head head = message.head();
    send(amqp::BasicPublish{head.exchange, head.routing_key, mandatory});
    amqp::write_content_header(out, kChannel, {head.body_bytes, head.properties});
    body_sent_ = 0;
  }
  const std::string_view piece =
      message.body().substr(*body_sent_, handshake_.frame_max() - amqp::kFrameOverhead);
  amqp::write_body(out, kChannel, piece, handshake_.frame_max());
  meter_.add(cost::kMessage + cost::bytes(piece.size()));
  *body_sent_ += piece.size();
  if (*body_sent_ < message.body().size()) return Progress::more;
  body_sent_.reset();
  return Progress::done;
}

void RemoteEnd::close() {
  if (std::exchange(is_closing_, true)) return;
  // No method may come between the frames of a message, and a blocked broker reads nothing.
  is_closed_ = !is_open_ || body_sent_ || !blocked_by_.empty();
  // RabbitMQ may drop the acks of a channel that is closed along with its connection.
  if (!is_closed_) send(amqp::ChannelClose{});
}

}  // namespace waybill::links
