#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "base/parsed.h"
#include "wire/amqp091/properties.h"
#include "wire/amqp10/sections.h"

namespace waybill::amqp10 {

/// Checks a message, and splits it into its payload, its `Envelope` and the AMQP 0-9-1 properties
/// that it converts to. One of these serves for any number of messages. What it shows is valid
/// until the next `read`, and as long as the message's bytes are.
class Incoming {
 public:
  /// Of all that is not payload. It bounds the work of one message.
  static constexpr std::size_t kEnvelopeBytesMax = 1U << 20U;

  /// Where a message's payload begins: the contents of its first data section, or else the whole of
  /// its first body section.
  struct Extent {
    std::size_t offset = 0;
    std::uint64_t size = 0;
  };
  /// From the first bytes of a message, so that a large payload can be gathered in a buffer of its
  /// own. Empty if they are too few, or do not tell the size.
  [[nodiscard]] static std::optional<Extent> find_data(std::string_view start);

  [[nodiscard]] Parsed<void> read(std::string_view message, int nesting_max = kNestingDefault);
  /// For a message that was cut where `find_data` said.
  [[nodiscard]] Parsed<void> read(std::string_view before, std::string_view data,
                                  std::string_view after, int nesting_max = kNestingDefault);

  [[nodiscard]] std::optional<std::string_view> to() const { return to_; }
  [[nodiscard]] std::optional<std::string_view> subject() const { return subject_; }

  [[nodiscard]] std::string_view payload() const { return payload_; }
  [[nodiscard]] const std::string_view& envelope() const { return envelope_; }
  [[nodiscard]] const amqp::Properties& properties() const { return properties_; }
  [[nodiscard]] std::string_view raw_properties() const { return raw_properties_.view(); }

  /// Call it when a message is done with: it gives back the memory that a large one took.
  void trim() {
    const std::size_t held =
        joined_payload_.capacity() + joined_envelope_.capacity() + headers_.capacity();
    if (held > kKeptBytesMax) [[unlikely]] {
      release();
    }
  }

 private:
  static constexpr std::size_t kKeptBytesMax = 64U << 10U;

  void release();
  void forget();
  /// Reads up to the body, and returns the bytes from there on, which may be none.
  [[nodiscard]] Parsed<std::string_view> read_front(std::string_view message, int nesting_max);
  [[nodiscard]] Parsed<void> read_section(Section section, const Value& value, int nesting_max);
  void read_header(Items fields);
  [[nodiscard]] Parsed<void> read_properties(Items fields);
  void read_annotations(const Map& annotations);
  /// `start` is that of the first data section, and ends the envelope so far.
  [[nodiscard]] Parsed<void> read_data(std::string_view start, std::string_view data,
                                       std::string_view after);
  [[nodiscard]] Parsed<void> read_more_data(std::string_view start, std::string_view after);
  [[nodiscard]] Parsed<void> take_as_encoded(std::string_view body);
  [[nodiscard]] Parsed<void> finish();

  std::optional<std::string_view> to_;
  std::optional<std::string_view> subject_;
  std::string_view payload_;
  std::string_view envelope_;
  amqp::Properties properties_;
  bool has_more_than_header_ = false;

  Buffer raw_properties_;
  Buffer headers_;
  std::string joined_payload_;
  std::string joined_envelope_;
  std::string expiration_;
  std::string message_id_;
  std::string correlation_id_;
  std::string reply_to_;
};

}  // namespace waybill::amqp10
