#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/message.h"
#include "broker/scheduler.h"

namespace waybill::broker {

/// Looks for a text in messages, with no regard to ASCII case.
class Match {
 public:
  static constexpr std::size_t kTextBytesMax = 16U << 10U;

  /// How far the search of one long body has come.
  struct BodySearch {
    std::uint32_t searched = 0;
    bool found = false;
  };

  /// Requires that the text is not empty.
  Match(std::string_view text, store::Store& store);

  /// Whether it is in the message id, the routing key, a header's value or a short body. A number
  /// or a boolean is searched as it is written, and a table or an array by its values.
  [[nodiscard]] bool is_in(const Message& message);

  /// Whether `is_in` leaves the body to `search_body`.
  [[nodiscard]] static bool has_long_body(const Message& message) {
    return message.body.size > kPieceBytes || message.body.bytes.size() < message.body.size;
  }
  /// Goes on a piece at a time, so that the body is never in memory whole.
  [[nodiscard]] Progress search_body(const Row& row, BodySearch& search);

 private:
  static constexpr std::size_t kPieceBytes = 4 * kTextBytesMax;

  [[nodiscard]] bool is_in_value(const amqp::Value& value);
  [[nodiscard]] bool is_in_text(std::string_view text);
  /// Makes room in `scratch_` for that many bytes, which `is_in_scratch` then searches.
  [[nodiscard]] char* scratch_for(std::size_t bytes);
  [[nodiscard]] bool is_in_scratch(std::size_t bytes);

  store::Store& store_;
  std::string text_;  ///< In lower case.
  bool may_be_in_number_;
  std::string scratch_;
};

}  // namespace waybill::broker
