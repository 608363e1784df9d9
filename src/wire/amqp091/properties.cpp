#include "wire/amqp091/properties.h"

#include <memory>
#include <type_traits>

namespace waybill::amqp {
namespace {

/// Calls `visit(flag, property)` in wire order.
[[gnu::always_inline]] inline void for_each_property(auto& properties, auto&& visit) {
  visit(property_flag::content_type, properties.content_type);
  visit(property_flag::content_encoding, properties.content_encoding);
  visit(property_flag::headers, properties.headers);
  visit(property_flag::delivery_mode, properties.delivery_mode);
  visit(property_flag::priority, properties.priority);
  visit(property_flag::correlation_id, properties.correlation_id);
  visit(property_flag::reply_to, properties.reply_to);
  visit(property_flag::expiration, properties.expiration);
  visit(property_flag::message_id, properties.message_id);
  visit(property_flag::timestamp, properties.timestamp);
  visit(property_flag::type, properties.type);
  visit(property_flag::user_id, properties.user_id);
  visit(property_flag::app_id, properties.app_id);
  visit(property_flag::cluster_id, properties.cluster_id);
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
