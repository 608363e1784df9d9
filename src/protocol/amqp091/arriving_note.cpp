#include "protocol/amqp091/arriving_note.h"

#include <charconv>

#include "base/text.h"
#include "wire/amqp091/names.h"

namespace waybill::protocol::amqp091 {

using broker::FailureNote;

Result<ArrivingNote> ArrivingNote::start(std::string_view routing_key) {
  ArrivingNote arriving;
  const auto [end, error] = std::from_chars(routing_key.begin(), routing_key.end(), arriving.tag_);
  if (error == std::errc::invalid_argument || end != routing_key.end()) {
    return fail(ReplyCode::precondition_failed,
                "invalid routing key '{}' for exchange '{}': expected a delivery tag in decimal",
                routing_key, amqp::kFailureExchange);
  }
  return arriving;
}

Result<> ArrivingNote::on_header(std::string_view payload, const session::Limits& limits) {
  const auto header = amqp::decode_content_header(payload);
  if (!header) return tl::unexpected(header.error());
  amqp::Properties properties;
  if (auto valid = amqp::parse_properties(header->properties, properties, limits.table_nesting_max);
      !valid) {
    return valid;
  }
  missing_ = header->body_size;
  return with_reply_code(session::check_body_size(header->body_size, limits.message_bytes_max)
                             .and_then([&] { return FailureNote::from_headers(properties); })
                             .map([this](FailureNote note) { note_ = std::move(note); }));
}

Result<bool> ArrivingNote::on_content(const amqp::Frame& frame, const session::Limits& limits) {
  if (!missing_) {
    if (frame.type != amqp::FrameType::header)
      return refuse_frame(frame, "content header for class 60");
    return on_header(frame.payload, limits).map([this] { return missing_ == 0; });
  }
  if (frame.type != amqp::FrameType::body) return refuse_frame(frame, "content body");
  if (frame.payload.size() > missing_) {
    return fail(ReplyCode::frame_error, "the body is longer than it was declared to be");
  }
  // One byte more tells whether the last character is whole.
  note_.error += frame.payload.substr(0, FailureNote::kErrorBytesMax + 1 - note_.error.size());
  return (*missing_ -= frame.payload.size()) == 0;
}

void ArrivingNote::hand_to(session::Deliveries& deliveries) {
  note_.error.resize(whole_characters(note_.error, FailureNote::kErrorBytesMax).size());
  deliveries.note_failure(tag_, std::move(note_));
}

}  // namespace waybill::protocol::amqp091
