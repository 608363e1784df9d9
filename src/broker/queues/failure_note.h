#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "broker/message.h"

namespace waybill::broker {

/// What a consumer says of a delivery that it is about to give back.
struct FailureNote {
  static constexpr std::size_t kErrorBytesMax = 8U << 10U;

  std::string error;  ///< If it is empty, the message keeps the one that it has.
  std::optional<Duration> retry_after;
  bool parks = false;

  /// Without the error. Refuses a bad value with a text that names it.
  [[nodiscard]] static Result<FailureNote> from_headers(const amqp::Properties& properties);
};

/// Gives a message that error. `properties` is where its new ones are kept.
void set_last_error(Message& message, std::string_view error, std::string& properties);

/// Properties of at most that size, if a shorter last error can achieve that.
[[nodiscard]] std::string with_shorter_error(std::string_view properties, std::size_t bytes_max);

}  // namespace waybill::broker
