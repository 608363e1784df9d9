#include "admin/message_json.h"

#include <algorithm>
#include <boost/json/serialize.hpp>

#include "admin/amqp_json.h"
#include "admin/encoding.h"
#include "admin/refusal.h"
#include "broker/inspection/match.h"

namespace waybill::admin {
namespace {

constexpr std::size_t kBodyStepBytes = 64U << 10U;
/// A multiple of three, so that base64 pads only the last piece.
constexpr std::size_t kPayloadPieceBytes = 12U << 10U;

Writer payload_writer(std::string body, bool is_text) {
  return [body = std::move(body), is_text, at = std::size_t{0}](std::string& out) mutable {
    const std::string_view piece = std::string_view(body).substr(at, kPayloadPieceBytes);
    if (at == 0) out += '"';
    if (is_text) {
      const std::string quoted = json::serialize(json::string_view(piece));
      out.append(quoted, 1, quoted.size() - 2);
    } else {
      out += to_base64(piece);
    }
    at += piece.size();
    if (at == body.size()) out += '"';
    return at < body.size();
  };
}

Writer unread_body_writer(Core& core, std::shared_ptr<store::BodyStream> stream, std::size_t left,
                          bool as_base64) {
  return [&core, stream = std::move(stream), left, as_base64](std::string& out) mutable {
    std::string piece(std::min(left, 4 * kPayloadPieceBytes), '\0');
    core.look_in_slices([&] {
      if (stream->read(piece)) return broker::Progress::done;
      if (stream->failed()) throw unavailable("a message was damaged while it was being read");
      return broker::Progress::waiting;
    });
    out += as_base64 ? to_base64(piece) : piece;
    left -= piece.size();
    return left > 0;
  };
}

}  // namespace

store::BodyBuffer payload_from(const Call& call, const Fields& fields) {
  std::string_view payload = fields.long_text("payload");
  std::optional<std::string> decoded;
  if (fields.choice("payload_encoding", {"string", "base64"}) == 1) {
    call.memory.grow(payload.size());
    decoded = from_base64(payload);
    if (!decoded) throw bad_request("'payload' is not base64");
    payload = *decoded;
  }
  store::BodyBuffer buffer(payload.size());
  buffer.append(payload);
  return buffer;
}

std::string checked_match(std::string_view text) {
  if (text.empty()) throw bad_request("'match' must be a text that is not empty");
  if (text.size() > broker::Match::kTextBytesMax) {
    throw bad_request("'match' is longer than {} bytes", broker::Match::kTextBytesMax);
  }
  return std::string(text);
}

std::size_t memory_of(const broker::Peeked& message, std::size_t truncate) {
  return (2 * sizeof(message)) + message.exchange.size() + message.routing_key.size() +
         message.properties.size() + message.parcel.size() +
         (message.body_stream ? std::min<std::size_t>(message.body_bytes, truncate)
                              : message.body.size());
}

broker::Progress read_body(broker::Peeked& message, std::size_t truncate, WorkMeter& meter) {
  if (!message.body_stream) return broker::Progress::done;
  std::string& body = message.body;
  const std::size_t wanted = std::min<std::size_t>(message.body_bytes, truncate);
  body.reserve(wanted);
  while (body.size() < wanted) {
    const std::size_t before = body.size();
    body.resize(std::min(wanted, before + kBodyStepBytes));
    if (!message.body_stream->read(std::span(body).subspan(before))) {
      body.resize(before);
      if (!message.body_stream->failed()) return broker::Progress::waiting;
      body.clear();
      message.reason = broker::Reason::damaged;
      break;
    }
    // New pages cost more than the copy into them.
    meter.add(cost::kSystemCall + body.size() - before);
    if (meter.slice_is_used()) return broker::Progress::more;
  }
  message.body_stream.reset();
  return broker::Progress::done;
}

Writer body_writer(Core& core, broker::Peeked message) {
  if (message.body_stream) {
    return unread_body_writer(core, message.body_stream, message.body_bytes, false);
  }
  return [body = std::move(message.body), at = std::size_t{0}](std::string& out) mutable {
    out.append(body, at, kBodyStepBytes);
    return (at += kBodyStepBytes) < body.size();
  };
}

Writer message_writer(Core& core, broker::Peeked message, std::size_t truncate,
                      json::object members, bool always_base64) {
  const auto text = always_base64 || message.body_stream
                        ? std::nullopt
                        : payload_text(message.body, message.body_bytes);
  if (text) message.body.resize(text->size());
  members["exchange"] = as_text(message.exchange);
  members["routing_key"] = as_text(message.routing_key);
  members["properties"] = to_json(amqp::view_properties(message.properties));
  members["payload_bytes"] = message.body_bytes;
  members["payload_encoding"] = text ? "string" : "base64";
  std::vector<WrittenMember> payload;
  if (message.body_stream) {
    const std::size_t bytes = std::min<std::size_t>(message.body_bytes, truncate);
    payload.push_back(
        {"payload",
         in_sequence({literal("\""), unread_body_writer(core, message.body_stream, bytes, true),
                      literal("\"")})});
  } else {
    payload.push_back({"payload", payload_writer(std::move(message.body), text.has_value())});
  }
  return json_object(members, std::move(payload));
}

}  // namespace waybill::admin
