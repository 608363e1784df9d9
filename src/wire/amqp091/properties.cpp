#include "wire/amqp091/properties.h"

#include <memory>
#include <type_traits>

namespace waybill::amqp {
namespace {

/// Calls `visit(flag, property)` in wire order.
[[gnu::always_inline]] inline void for_each_property(auto& properties, auto&& visit) {
  visit(property_flag::kContentType, properties.content_type);
  visit(property_flag::kContentEncoding, properties.content_encoding);
  visit(property_flag::kHeaders, properties.headers);
  visit(property_flag::kDeliveryMode, properties.delivery_mode);
  visit(property_flag::kPriority, properties.priority);
  visit(property_flag::kCorrelationId, properties.correlation_id);
  visit(property_flag::kReplyTo, properties.reply_to);
  visit(property_flag::kExpiration, properties.expiration);
  visit(property_flag::kMessageId, properties.message_id);
  visit(property_flag::kTimestamp, properties.timestamp);
  visit(property_flag::kType, properties.type);
  visit(property_flag::kUserId, properties.user_id);
  visit(property_flag::kAppId, properties.app_id);
  visit(property_flag::kClusterId, properties.cluster_id);
}

/// Returns whether `raw` is exactly one property list.
[[gnu::flatten]] bool read_property_list(std::string_view raw, Properties& into) {
  Reader reader(raw);
  const std::uint16_t flags = reader.u16();
  // One store each, where `reset` would look first.
  for_each_property(into, [](std::uint16_t, auto& property) { std::construct_at(&property); });
  if (flags == 0) return reader.ok() && reader.at_end();
  for_each_property(into, [&]<typename T>(std::uint16_t flag, std::optional<T>& property) {
    if ((flags & flag) == 0) [[likely]] {
      return;
    } else if constexpr (std::is_same_v<T, Table>) {
      property = Table(reader.long_string());
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      property = reader.short_string();
    } else {
      property = reader.integer<T>();
    }
  });
  return reader.ok() && reader.at_end();
}

template <typename Sink>
void write_property_list(Sink& sink, const Properties& properties) {
  std::uint16_t flags = 0;
  for_each_property(properties, [&](std::uint16_t flag, const auto& property) {
    if (property) {
      flags |= flag;
    }
  });
  Writer writer(sink);
  writer.u16(flags);
  for_each_property(properties, [&]<typename T>(std::uint16_t, const std::optional<T>& property) {
    if (!property) {
      return;
    }
    if constexpr (std::is_same_v<T, Table>) {
      writer.long_string(property->raw());
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      writer.short_string(*property);
    } else {
      writer.integer(*property);
    }
  });
}

}  // namespace

Result<> parse_properties(std::string_view raw, Properties& into, int nesting_max) {
  if (!read_property_list(raw, into)) [[unlikely]] {
    return fail(ReplyCode::frame_error, "malformed message properties");
  }
  return into.headers ? validate(*into.headers, nesting_max) : Result<>();
}

Properties view_properties(std::string_view raw) {
  Properties properties;
  read_property_list(raw, properties);
  return properties;
}

void write_properties(Buffer& out, const Properties& properties) {
  write_property_list(out, properties);
}

[[gnu::flatten]] std::string encode_properties(const Properties& properties) {
  ByteCounter counter;
  write_property_list(counter, properties);
  std::string raw(counter.size, '\0');
  Cursor cursor{raw.data()};
  write_property_list(cursor, properties);
  return raw;
}

}  // namespace waybill::amqp
