#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "wire/amqp091/error.h"
#include "wire/amqp091/table.h"
#include "wire/amqp091/wire.h"

namespace waybill::amqp {

inline constexpr std::uint8_t kDeliveryModePersistent = 2;

/// The wire form of a message with no properties.
inline constexpr std::string_view kNoProperties{"\0\0", 2};

/// A message's properties, as views of bytes that someone else owns.
struct Properties {
  std::optional<std::string_view> content_type;
  std::optional<std::string_view> content_encoding;
  std::optional<Table> headers;
  std::optional<std::uint8_t> delivery_mode;
  std::optional<std::uint8_t> priority;
  std::optional<std::string_view> correlation_id;
  std::optional<std::string_view> reply_to;
  std::optional<std::string_view> expiration;
  std::optional<std::string_view> message_id;
  std::optional<std::uint64_t> timestamp;
  std::optional<std::string_view> type;
  std::optional<std::string_view> user_id;
  std::optional<std::string_view> app_id;
  std::optional<std::string_view> cluster_id;

  [[nodiscard]] bool persistent() const { return delivery_mode == kDeliveryModePersistent; }

  bool operator==(const Properties&) const = default;
};

using TextProperty = std::optional<std::string_view> Properties::*;

/// By their names in RabbitMQ's API.
inline constexpr std::array<std::pair<std::string_view, TextProperty>, 10> kTextProperties{{
    {"content_type", &Properties::content_type},
    {"content_encoding", &Properties::content_encoding},
    {"correlation_id", &Properties::correlation_id},
    {"reply_to", &Properties::reply_to},
    {"expiration", &Properties::expiration},
    {"message_id", &Properties::message_id},
    {"type", &Properties::type},
    {"user_id", &Properties::user_id},
    {"app_id", &Properties::app_id},
    {"cluster_id", &Properties::cluster_id},
}};

/// The bits of the flags that open the wire form.
namespace property_flag {
inline constexpr std::uint16_t kContentType = 1U << 15U;
inline constexpr std::uint16_t kContentEncoding = 1U << 14U;
inline constexpr std::uint16_t kHeaders = 1U << 13U;
inline constexpr std::uint16_t kDeliveryMode = 1U << 12U;
inline constexpr std::uint16_t kPriority = 1U << 11U;
inline constexpr std::uint16_t kCorrelationId = 1U << 10U;
inline constexpr std::uint16_t kReplyTo = 1U << 9U;
inline constexpr std::uint16_t kExpiration = 1U << 8U;
inline constexpr std::uint16_t kMessageId = 1U << 7U;
inline constexpr std::uint16_t kTimestamp = 1U << 6U;
inline constexpr std::uint16_t kType = 1U << 5U;
inline constexpr std::uint16_t kUserId = 1U << 4U;
inline constexpr std::uint16_t kAppId = 1U << 3U;
inline constexpr std::uint16_t kClusterId = 1U << 2U;
}  // namespace property_flag

/// Which properties `raw` has, without reading them.
[[nodiscard]] inline std::uint16_t property_flags(std::string_view raw) {
  return Reader(raw).u16();
}

/// Sets every member of `into` from the wire form, and checks all of it, the headers too.
[[nodiscard]] Result<> parse_properties(std::string_view raw, Properties& into,
                                        int nesting_max = kTableNestingDefault);

/// For bytes that `parse_properties` accepted earlier: skips the check of the headers.
[[nodiscard]] Properties view_properties(std::string_view raw);

/// Appends the wire form. The properties must not be views of `out`.
void write_properties(Buffer& out, const Properties& properties);

[[nodiscard]] std::string encode_properties(const Properties& properties);

}  // namespace waybill::amqp
