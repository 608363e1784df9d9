#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "broker/message.h"

namespace waybill::broker {

/// What a consumer says of a delivery that it is about to give back.
struct FailureNote {
  static constexpr std::size_t kErrorBytesMax = 8U << 10U;
  static constexpr std::size_t kAnnotationBytesMax = 16U << 10U;

  std::string error;  ///< If it is empty, the message keeps the one that it has.
  std::optional<Duration> retry_after;
  bool parks = false;
  std::string annotations;  ///< To add to the message: AMQP 1.0's keys and values, encoded.

  [[nodiscard]] bool edits_message() const { return !error.empty() || !annotations.empty(); }
  /// Gives a message its error and annotations.
  void add_to(Message& message, Message::Edited& edited) const;

  /// Its error and annotations as they are stored, and back. An error alone is just its text.
  [[nodiscard]] std::string encode() const;
  [[nodiscard]] static FailureNote decode(std::string_view stored);
  /// Takes over what an earlier note said and this one does not, as far as there is room.
  void follow(const FailureNote& earlier);

  /// Without the error. Refuses a bad value with a text that names it.
  [[nodiscard]] static Result<FailureNote> from_headers(const amqp::Properties& properties);
};

/// Properties of at most that size, if a shorter last error can achieve that.
[[nodiscard]] std::string with_shorter_error(std::string_view properties, std::size_t bytes_max);

}  // namespace waybill::broker
