#include "broker/streams/offset_header.h"

#include "broker/routing/directives.h"

namespace waybill::broker {

std::string_view OffsetHeader::add_to(std::string_view properties, std::int64_t offset) {
  namespace flag = amqp::property_flag;
  amqp::Reader reader(properties);
  const std::uint16_t flags = reader.u16();
  const std::string_view rest = reader.rest();
  if ((flags & flag::kContentType) != 0) (void)reader.short_string();
  if ((flags & flag::kContentEncoding) != 0) (void)reader.short_string();
  const std::string_view before = rest.substr(0, rest.size() - reader.rest().size());
  const amqp::Table headers((flags & flag::kHeaders) != 0 ? reader.long_string() : "");
  if (headers.find(header::kStreamOffset)) [[unlikely]] {
    return edited_ = with_header(amqp::view_properties(properties), header::kStreamOffset, offset);
  }

  constexpr std::size_t kFieldBytes = 1 + header::kStreamOffset.size() + 1 + sizeof offset;
  const std::size_t bytes_max = properties.size() + sizeof(std::uint32_t) + kFieldBytes;
  if (edited_.size() < bytes_max) edited_.resize(bytes_max);
  amqp::Cursor cursor{edited_.data()};
  amqp::Writer writer(cursor);
  writer.u16(flags | flag::kHeaders);
  writer.bytes(before);
  writer.u32(static_cast<std::uint32_t>(headers.raw().size() + kFieldBytes));
  writer.bytes(headers.raw());
  writer.short_string(header::kStreamOffset);
  writer.u8(static_cast<std::uint8_t>(amqp::FieldType::int64));
  writer.u64(static_cast<std::uint64_t>(offset));
  writer.bytes(reader.rest());
  const bool had_length = (flags & flag::kHeaders) != 0;
  return {edited_.data(), bytes_max - (had_length ? sizeof(std::uint32_t) : 0)};
}

}  // namespace waybill::broker
