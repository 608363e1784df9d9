#pragma once

#include <string_view>

#include "session/types.h"
#include "wire/amqp091/error.h"
#include "wire/amqp091/methods.h"

/// AMQP 0-9-1 as RabbitMQ speaks it: frames come in, and calls to the session layer go out.
namespace waybill::protocol::amqp091 {

using amqp::ReplyCode;
using amqp::Result;
using broker::Progress;

/// The same error, with its reply code.
[[nodiscard, gnu::cold, gnu::noinline]] tl::unexpected<amqp::Error> refuse(
    const broker::Error& error);

template <typename T>
[[nodiscard]] Result<T> with_reply_code(broker::Result<T> result) {
  if (!result) return refuse(result.error());
  if constexpr (std::is_void_v<T>) {
    return {};
  } else {
    return std::move(*result);
  }
}

/// The errors for a frame or a method that has no place where it came.
[[nodiscard]] tl::unexpected<amqp::Error> refuse_frame(const amqp::Frame& frame,
                                                       std::string_view expected);
[[nodiscard]] tl::unexpected<amqp::Error> refuse_method(amqp::MethodId method);

}  // namespace waybill::protocol::amqp091
