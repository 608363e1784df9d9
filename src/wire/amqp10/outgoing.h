#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/buffer.h"
#include "wire/amqp091/properties.h"

namespace waybill::amqp10 {

/// A stored message of either protocol, on its way to an AMQP 1.0 consumer.
struct Outgoing {
  std::string_view exchange;
  std::string_view routing_key;
  std::string_view properties;  ///< AMQP 0-9-1's, with all that the broker has changed in them.
  std::optional<std::string_view> envelope;  ///< If it came by AMQP 1.0.
  std::uint32_t payload_bytes = 0;
  std::string_view payload;  ///< May be left out for `write_front`.
  std::uint32_t delivery_count = 0;
  bool first_acquirer = true;
  bool own_deaths = false;  ///< The broker wrote its `x-death`.

  /// Appends all of its sections.
  void write(Buffer& out) const;

  /// Appends what comes before the payload. Returns the rest of the envelope's `framing`, and the
  /// size of the piece of payload that goes before that.
  struct Rest {
    std::uint32_t piece_bytes = 0;
    std::string_view framing;
  };
  [[nodiscard]] Rest write_front(Buffer& out) const;
};

/// Appends the properties and application properties that AMQP 0-9-1's convert to.
void write_converted_properties(Buffer& out, const amqp::Properties& properties);

}  // namespace waybill::amqp10
