#include "protocol/amqp091/errors.h"

namespace waybill::protocol::amqp091 {
namespace {

ReplyCode code_of(broker::Fault fault) {
  using enum broker::Fault;
  switch (fault) {
    case forbidden:
      return ReplyCode::access_refused;
    case not_found:
      return ReplyCode::not_found;
    case locked:
      return ReplyCode::resource_locked;
    case malformed:
      return ReplyCode::frame_error;
    case unsupported:
      return ReplyCode::not_implemented;
    case stalled:
      return ReplyCode::resource_error;
    case invalid:
    case exhausted:
      break;
  }
  return ReplyCode::precondition_failed;
}

}  // namespace

tl::unexpected<amqp::Error> refuse(const broker::Error& error) {
  return tl::unexpected(amqp::Error{code_of(error.fault), error.text});
}

tl::unexpected<amqp::Error> refuse_frame(const amqp::Frame& frame, std::string_view expected) {
  using enum amqp::FrameType;
  if (frame.type != method && frame.type != header && frame.type != body &&
      frame.type != heartbeat) {
    return fail(ReplyCode::frame_error, "unknown frame type {}", static_cast<int>(frame.type));
  }
  return fail(ReplyCode::unexpected_frame, "expected {}, got a frame of type {} on channel {}",
              expected, static_cast<int>(frame.type), frame.channel);
}

tl::unexpected<amqp::Error> refuse_method(amqp::MethodId method) {
  const auto name = amqp::method_name(method);
  if (!name.empty()) return fail(ReplyCode::command_invalid, "unexpected method '{}'", name);
  return fail(ReplyCode::frame_error, "unknown method {}.{}", amqp::class_of(method),
              method & 0xFFFFU);
}

}  // namespace waybill::protocol::amqp091
