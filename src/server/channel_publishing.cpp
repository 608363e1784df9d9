// From the frames of a publish to the broker, and its return or confirm.

#include "broker/rights.h"
#include "broker/routing/directives.h"
#include "server/channel.h"
#include "server/connections.h"

namespace waybill::server {
namespace {

constexpr std::uint64_t kLargeMessageBytes = 1U << 20U;

/// What a message has to gain between two looks, while others wait for the memory that it holds.
constexpr std::uint64_t kProgressBytesMin = 256U << 10U;

}  // namespace

bool Channel::may_publish() {
  Connections& registry = connection_.registry();
  // Only a commit frees what a transaction holds, and it may come behind any channel's frames.
  if (registry.alarm().empty() ||
      (registry.is_low_on_memory() && registry.transaction_memory().is_held_by(connection_.id()))) {
    return throttle_.admits(broker_.uptime());
  }
  connection_.set_blocked(true);
  return false;
}

/// The usual case: all frames of a message are at hand, and it goes straight from there to the
/// store. Anything else takes nothing, and is then handled frame by frame.
[[gnu::flatten]] std::size_t Channel::publish_whole(std::string_view payload,
                                                    std::string_view following) {
  if (transaction_) return 0;  // It has to ask for memory first.
  const std::size_t frame_max = connection_.info().frame_max;
  const amqp::Split header = amqp::split_frame(following, frame_max);
  if (header.status != amqp::SplitStatus::complete || header.frame.channel != number_ ||
      header.frame.type != amqp::FrameType::header) {
    return 0;
  }
  const auto content = amqp::decode_content_header(header.frame.payload);
  if (!content || content->body_size > limits_.message_bytes_max) return 0;
  std::size_t taken = header.size;
  std::string_view body;
  if (content->body_size > 0) {
    const amqp::Split part = amqp::split_frame(following.substr(taken), frame_max);
    if (part.status != amqp::SplitStatus::complete || part.frame.channel != number_ ||
        part.frame.type != amqp::FrameType::body ||
        part.frame.payload.size() != content->body_size) {
      return 0;
    }
    taken += part.size;
    body = part.frame.payload;
  }
  const auto method = amqp::decode<amqp::BasicPublish>(payload);
  if (!method || method->immediate || !may_publish()) return 0;
  const auto done = publish(*method, content->properties, body);
  if (!done) close_with(done.error(), amqp::BasicPublish::id);
  return !done || *done ? taken : 0;
}

Result<> Channel::on(const amqp::BasicPublish& method) {
  if (method.immediate) return fail(ReplyCode::not_implemented, "immediate=true");
  if (may_publish()) {
    arriving_ = std::make_unique<Arriving>(Arriving{
        {std::string(method.exchange), std::string(method.routing_key), method.mandatory}});
  } else {
    retry_later();
  }
  return {};
}

Result<> Channel::on_content_header(std::string_view payload) {
  const auto header = amqp::decode_content_header(payload);
  if (!header) return tl::unexpected(header.error());
  if (auto fits = broker::check_body_size(header->body_size, limits_.message_bytes_max); !fits)
    return fits;
  arriving_->content.properties = header->properties;
  const bool large = header->body_size >= kLargeMessageBytes;
  // A connection that is sending one already must not wait: the rest of it may come behind this.
  Result<bool> admitted = !large || connection_.arriving_bytes > 0 ||
                          (connection_.registry().admits_large(header->body_size) && may_publish());
  if (transaction_ && *admitted) {
    admitted = make_room_in_transaction(header->properties.size() + header->body_size);
  }
  if (!admitted || !*admitted) return admitted.map([this](bool /*admitted*/) { retry_later(); });
  if (header->body_size == 0) return complete_arriving({});
  if (large) {
    arriving_->admitted = true;
    connection_.arriving_bytes += header->body_size;
    connection_.registry().add_arriving(header->body_size);
  }
  arriving_->body_bytes = header->body_size;
  return {};
}

Result<> Channel::on_content(const amqp::Frame& frame) {
  if (!arriving_->body_bytes) {
    if (frame.type == amqp::FrameType::header) return on_content_header(frame.payload);
    return refuse_frame(frame, "content header for class 60");
  }
  if (frame.type != amqp::FrameType::body) return refuse_frame(frame, "content body");
  Buffer& body = arriving_->content.body;
  const auto before = body.size();
  const auto missing = *arriving_->body_bytes - before;
  if (frame.payload.size() > missing) {
    return fail(ReplyCode::frame_error, "the body is longer than its declared {} bytes",
                *arriving_->body_bytes);
  }
  if (before == 0 && frame.payload.size() == missing) return complete_arriving(frame.payload);
  body.reserve(missing);
  body.append(frame.payload);
  if (frame.payload.size() < missing) return {};
  const Result<> result = complete_arriving(body.view());
  if (pause_ == Pause::retry) body.truncate(before);
  return result;
}

Result<> Channel::complete_arriving(std::string_view body) {
  const Content& content = arriving_->content;
  return publish({content.exchange, content.routing_key, content.mandatory}, content.properties,
                 body)
      .map([this](bool done) { done ? drop_arriving() : retry_later(); });
}

bool Channel::is_stalling(bool any_size) {
  if (!arriving_) return false;
  const std::uint64_t bytes = arriving_->content.body.size();
  const auto seen = std::exchange(arriving_->bytes_seen, bytes);
  // It is not to blame for the time in which the broker does not read.
  if (paused() || !connection_.wants_input()) arriving_->bytes_seen.reset();
  return seen && arriving_->bytes_seen && (any_size || arriving_->admitted) &&
         bytes < *seen + kProgressBytesMin;
}

void Channel::drop_arriving() {
  if (arriving_ && arriving_->admitted) {
    connection_.arriving_bytes -= *arriving_->body_bytes;
    connection_.registry().drop_arriving(*arriving_->body_bytes);
  }
  arriving_.reset();
}

Result<broker::Exchange*> Channel::exchange_for(const amqp::BasicPublish& method) {
  if (route_.topology_version != broker_.registry().deletions() || route_.exchange == nullptr ||
      route_.users_version != broker_.users().version() ||
      route_.exchange->name() != method.exchange) [[unlikely]] {
    auto found =
        connection_.authorize(access::Access::write, broker::Kind::exchange, method.exchange)
            .and_then([&] { return vhost().exchange(method.exchange); });
    if (!found) return found;
    if (auto open = broker::check_publishable(**found); !open)
      return tl::unexpected(std::move(open.error()));
    route_ = {*found, broker_.registry().deletions(), broker_.users().version()};
  }
  if (route_.exchange->is_topic()) {
    auto allowed = authorize_topic(access::Access::write, *route_.exchange, method.routing_key);
    if (!allowed) return tl::unexpected(std::move(allowed.error()));
  }
  return route_.exchange;
}

[[gnu::noinline]] Result<> Channel::check_sender(amqp::Properties& properties,
                                                 std::string& edited) {
  if (auto honest = broker::check_user_id(properties, connection_.info().user, connection_.user());
      !honest)
    return honest;
  if (properties.reply_to != broker::kReplyQueue) return {};
  if (reply_address_.empty()) {
    return fail(ReplyCode::precondition_failed, "fast reply consumer does not exist");
  }
  properties.reply_to = reply_address_;
  edited = encode_properties(properties);
  return {};
}

Result<bool> Channel::publish(const amqp::BasicPublish& method, std::string_view raw_properties,
                              std::string_view body) {
  auto exchange = exchange_for(method);
  if (!exchange) return tl::unexpected(std::move(exchange.error()));
  amqp::Properties& properties = connection_.registry().parsed_properties;
  std::string edited;
  Result<> valid = amqp::parse_properties(raw_properties, properties, limits_.table_nesting_max);
  if (valid && (properties.user_id || properties.reply_to))
    valid = check_sender(properties, edited);
  if (!valid) return tl::unexpected(std::move(valid.error()));
  if (!edited.empty()) raw_properties = edited;

  auto published = broker::publish(
      **exchange, {method.routing_key, raw_properties, properties, body, method.mandatory},
      transaction_ ? broker::Commit::never : broker::Commit::if_warm);
  throttle_.charge();
  if (!published) return tl::unexpected(std::move(published.error()));
  if (transaction_) {
    hold_until_commit(method, raw_properties, body);
    return true;
  }
  if (published->deferred) return false;

  has_published_ = true;
  if (published->durable) connection_.changes().note();
  if (!published->routed && method.mandatory) send_return(method, raw_properties, body);
  if (confirms_) {
    published->nacked ? confirms_->nack(store_, published->durable)
                      : confirms_->ack(published->durable);
    enlist();
  }
  return true;
}

[[gnu::noinline]] void Channel::send_return(const amqp::BasicPublish& method,
                                            std::string_view raw_properties,
                                            std::string_view body) {
  std::string edited;
  if (const auto properties = amqp::view_properties(raw_properties);
      broker::find_header(properties, "BCC")) {
    raw_properties = edited = broker::without_header(properties, "BCC");
  }
  send(amqp::BasicReturn{ReplyCode::no_route, "NO_ROUTE", method.exchange, method.routing_key});
  send_content(raw_properties, body);
}

Result<> Channel::on(const amqp::ConfirmSelect& method) {
  if (transaction_) {
    return fail(ReplyCode::precondition_failed, "cannot switch from tx to confirm mode");
  }
  if (!confirms_) confirms_.emplace();
  if (!method.no_wait) send(amqp::ConfirmSelectOk{});
  return {};
}

}  // namespace waybill::server
