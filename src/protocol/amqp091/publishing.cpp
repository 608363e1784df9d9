#include "protocol/amqp091/publishing.h"

#include "broker/routing/directives.h"
#include "protocol/connections.h"

namespace waybill::protocol::amqp091 {

Publishing::Publishing(Channel& channel, Consuming& consuming,
                       const std::unique_ptr<session::Transaction>& transaction)
    : channel_(channel),
      session_(channel.connection().session()),
      limits_(session_.sessions().limits()),
      consuming_(consuming),
      transaction_(transaction),
      parsed_(channel.connection().connections().parsed_properties()),
      frame_max_(channel.connection().info().frame_max),
      link_(session_) {}

[[gnu::flatten]] std::size_t Publishing::publish_whole(std::string_view payload,
                                                       std::string_view following) {
  if (transaction_) return 0;  // It has to ask for memory first.
  const auto is_next = [this](const amqp::Split& split, amqp::FrameType type) {
    return split.status == amqp::SplitStatus::complete &&
           split.frame.channel == channel_.number() && split.frame.type == type;
  };
  const amqp::Split header = amqp::split_frame(following, frame_max_);
  if (!is_next(header, amqp::FrameType::header)) return 0;
  const auto content = amqp::decode_content_header(header.frame.payload);
  if (!content || content->body_size > limits_.message_bytes_max) return 0;
  std::size_t taken = header.size;
  std::string_view body;
  if (content->body_size > 0) {
    const amqp::Split part = amqp::split_frame(following.substr(taken), frame_max_);
    body = part.frame.payload;
    if (!is_next(part, amqp::FrameType::body) || body.size() != content->body_size) return 0;
    taken += part.size;
  }
  const auto method = amqp::decode<amqp::BasicPublish>(payload);
  if (!method || method->immediate || method->exchange == amqp::kFailureExchange ||
      link_.admit() != session::Admission::admitted) {
    return 0;
  }

  std::string edited;
  if (const auto valid = read_properties(content->properties, edited); !valid) {
    channel_.close_with(valid.error(), amqp::BasicPublish::kId);
    return taken;
  }
  const std::string_view properties = edited.empty() ? content->properties : edited;
  const auto published = link_.publish(
      method->exchange, {method->routing_key, properties, parsed_, body, method->mandatory});
  if (!published) {
    channel_.close_with(refuse(published.error()).value(), amqp::BasicPublish::kId);
    return taken;
  }
  if (published->deferred) return 0;
  if (!published->routed && method->mandatory) {
    send_return(method->exchange, method->routing_key, properties, body);
  }
  if (published->was_keyed()) look_ahead(following.substr(taken), *published);
  return taken;
}

void Publishing::look_ahead(std::string_view following, const broker::Published& like) {
  constexpr int kFramesBeforeItsHeader = 4;
  amqp::Split split;
  for (int passed = 0; passed <= kFramesBeforeItsHeader; ++passed) {
    split = amqp::split_frame(following, frame_max_);
    if (split.status != amqp::SplitStatus::complete) return;
    following.remove_prefix(split.size);
  }
  if (split.frame.type != amqp::FrameType::header) return;
  const auto content = amqp::decode_content_header(split.frame.payload);
  if (content && amqp::parse_properties(content->properties, parsed_, limits_.table_nesting_max)) {
    broker::prefetch_keys(session_.vhost(), like, parsed_);
  }
}

Result<> Publishing::read_properties(std::string_view raw, std::string& edited) {
  Result<> valid = amqp::parse_properties(raw, parsed_, limits_.table_nesting_max);
  if (valid && parsed_.reply_to == broker::kReplyQueue) return address_reply(edited);
  return valid;
}

Result<> Publishing::address_reply(std::string& edited) {
  const std::string& address = consuming_.links().reply_address();
  if (address.empty()) {
    return fail(ReplyCode::precondition_failed, "fast reply consumer does not exist");
  }
  parsed_.reply_to = address;
  edited = encode_properties(parsed_);
  return {};
}

Result<> Publishing::on(const amqp::BasicPublish& method) {
  if (method.immediate) return fail(ReplyCode::not_implemented, "immediate=true");
  if (method.exchange == amqp::kFailureExchange) {
    return ArrivingNote::start(method.routing_key).map([this](ArrivingNote note) {
      pieces_ = std::make_unique<Pieces>();
      pieces_->note = std::move(note);
    });
  }
  if (!channel_.proceeds(link_.admit())) return {};
  pieces_ = std::make_unique<Pieces>();
  pieces_->message = {std::string(method.exchange), std::string(method.routing_key),
                      method.mandatory};
  return {};
}

Result<> Publishing::on_content_header(std::string_view payload) {
  const auto header = amqp::decode_content_header(payload);
  if (!header) return tl::unexpected(header.error());
  const std::size_t property_bytes = header->properties.size();
  auto admission = session::ArrivingMessage::admit(session_, property_bytes, header->body_size);
  const auto is_admitted = [&] { return admission == session::Admission::admitted; };
  // An alarm may have begun while it waited for its turn.
  if (is_admitted() && header->body_size >= session::Memory::kLargeMessageBytes) {
    admission = link_.admit();
  }
  if (is_admitted() && transaction_) {
    admission = transaction_->make_room(property_bytes + header->body_size);
  }
  if (!admission) return refuse(admission.error());
  if (!channel_.proceeds(*admission)) return {};
  pieces_->message.properties = header->properties;
  if (header->body_size == 0) return complete({});
  pieces_->arriving.emplace(session_, consuming_, pieces_->message, header->body_size,
                            [this](const broker::Error& error) {
                              channel_.conversation().fail_with(refuse(error).value(),
                                                                amqp::BasicPublish::kId);
                            });
  return {};
}

Result<> Publishing::on_note_content(const amqp::Frame& frame) {
  return pieces_->note->on_content(frame, limits_).map([this](bool is_whole) {
    if (!is_whole) return;
    std::exchange(pieces_, nullptr)->note->hand_to(consuming_.links().deliveries());
    link_.confirm_at_once();
  });
}

Result<> Publishing::on_content(const amqp::Frame& frame) {
  session_.broker().meter().add(cost::kLookUp);
  if (pieces_->note) return on_note_content(frame);
  if (!pieces_->arriving) {
    if (frame.type == amqp::FrameType::header) return on_content_header(frame.payload);
    return refuse_frame(frame, "content header for class 60");
  }
  if (frame.type != amqp::FrameType::body) return refuse_frame(frame, "content body");
  session::ArrivingMessage& arriving = *pieces_->arriving;
  if (frame.payload.size() == arriving.body_bytes() && !pieces_->message.body && !transaction_) {
    return complete(frame.payload);
  }
  // With nothing missing, this is the last frame again, whose publish had to wait.
  if (arriving.missing() > 0) {
    if (frame.payload.size() > arriving.missing()) {
      return fail(ReplyCode::frame_error, "the body is longer than its declared {} bytes",
                  arriving.body_bytes());
    }
    arriving.append(frame.payload);
  }
  return arriving.missing() > 0 ? Result<>() : complete(pieces_->message.body_view());
}

Result<> Publishing::complete(std::string_view body) {
  session::HeldMessage& message = pieces_->message;
  std::string edited;
  if (auto valid = read_properties(message.properties, edited); !valid) return valid;
  const std::string_view properties = edited.empty() ? message.properties : edited;
  if (transaction_) {
    if (!edited.empty()) message.properties = std::move(edited);
    const std::unique_ptr<Pieces> whole = std::move(pieces_);
    return with_reply_code(transaction_->add(std::move(message)));
  }
  const auto published =
      link_.publish(message.exchange, {message.routing_key, properties, parsed_, body,
                                       message.mandatory, message.body ? &*message.body : nullptr});
  if (!published) return refuse(published.error());
  if (published->deferred) {
    channel_.retry(Channel::Wait::turn);
    return {};
  }
  if (!published->routed && message.mandatory) {
    send_return(message.exchange, message.routing_key, properties, body, std::move(message.body));
  }
  pieces_.reset();
  return {};
}

void Publishing::give_back(session::HeldMessage& message) {
  const std::string_view body = message.body_view();
  send_return(message.exchange, message.routing_key, message.properties, body,
              std::move(message.body));
}

void Publishing::send_return(std::string_view exchange, std::string_view routing_key,
                             std::string_view properties, std::string_view body,
                             std::optional<store::BodyBuffer> buffer) {
  std::string edited;
  if (const auto parsed = amqp::view_properties(properties); broker::find_header(parsed, "BCC")) {
    properties = edited = broker::without_header(parsed, "BCC");
  }
  channel_.send(amqp::BasicReturn{ReplyCode::no_route, "NO_ROUTE", exchange, routing_key});
  Output& output = channel_.connection().output();
  if (buffer && body.size() >= session::Memory::kLargeMessageBytes) {
    amqp::write_content_header(output.frames(), channel_.number(), {body.size(), properties});
    return output.add_body(channel_.body_framing(), std::move(*buffer));
  }
  session_.broker().meter().add(cost::kMessage + cost::bytes(properties.size() + body.size()));
  write_message(output.frames(), channel_.number(), properties, body, frame_max_);
}

Result<> Publishing::on(const amqp::ConfirmSelect& method) {
  if (transaction_) {
    return fail(ReplyCode::precondition_failed, "cannot switch from tx to confirm mode");
  }
  link_.enable_confirms([&channel = channel_](const session::Confirms::Range& range) {
    if (!channel.is_heard()) return;
    const bool multiple = range.last > range.first;
    range.taken ? channel.send(amqp::BasicAck{range.last, multiple})
                : channel.send(amqp::BasicNack{range.last, multiple, false});
  });
  if (!method.no_wait) channel_.send(amqp::ConfirmSelectOk{});
  return {};
}

}  // namespace waybill::protocol::amqp091
