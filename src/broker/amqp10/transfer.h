#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "broker/queues/death.h"
#include "broker/routing/publish.h"
#include "store/body_stream.h"
#include "wire/amqp10/incoming.h"
#include "wire/amqp10/outgoing.h"
#include "wire/amqp10/sections.h"

/// Between the payload of AMQP 1.0's transfers and the broker's messages.
namespace waybill::broker {

/// For a message that has been `read`. `buffer` is where its data was gathered, if it was.
[[nodiscard]] inline Publication publication_of(const amqp10::Incoming& message,
                                                std::string_view routing_key, bool mandatory,
                                                store::BodyBuffer* buffer = nullptr) {
  const bool is_payload = buffer != nullptr && buffer->view().data() == message.payload().data();
  return {routing_key, message.raw_properties(),      message.properties(), message.payload(),
          mandatory,   is_payload ? buffer : nullptr, &message.envelope()};
}

/// For what a consumer is given. Its `write` appends the sections.
[[nodiscard]] inline amqp10::Outgoing outgoing_of(const Message& message, bool redelivered) {
  const bool own_deaths = message.has(Message::kOwnDeaths);
  const std::uint32_t failures = (redelivered ? message.notes.tries.failures() : 0) +
                                 (own_deaths ? deaths_by_consumers(message) : 0);
  return {
      message.exchange,
      message.routing_key,
      message.properties,
      message.format == Message::Format::amqp10 ? std::optional(message.envelope) : std::nullopt,
      message.body.size,
      message.body.bytes,
      failures,
      !redelivered && !own_deaths,
      own_deaths};
}

/// The sections of a delivery whose body is read from the disk piece by piece. It outlasts the
/// message, and is used as a `store::BodyStream` is.
class SectionStream {
 public:
  SectionStream(const amqp10::Outgoing& message, std::unique_ptr<store::BodyStream> body);

  [[nodiscard]] std::uint64_t bytes_left() const {
    return between_.size() + framing_.size() + body_->bytes_left();
  }
  /// What it holds in memory.
  [[nodiscard]] std::size_t held_bytes() const { return between_.capacity() + framing_.capacity(); }

  /// Fills the start of `out`, and returns how much. That is less than all at the end, and where a
  /// read was deferred: try again on a later turn, unless it has `failed`.
  [[nodiscard]] std::size_t read(std::span<char> out);
  [[nodiscard]] bool failed() const { return body_->failed(); }

 private:
  void start_next_section();

  std::unique_ptr<store::BodyStream> body_;
  Buffer between_;  ///< Goes before the next piece of the body.
  Buffer framing_;
  std::uint64_t piece_left_ = 0;
};

}  // namespace waybill::broker
