#include "wire/amqp10/writer.h"

#include <string>

namespace waybill::amqp10 {

Writer& Writer::value(const Value& value) {
  if (value.is_null() && !value.is_described()) return null();
  amqp::Writer bytes(out_);
  bytes.bytes(value.prefix);
  bytes.u8(static_cast<std::uint8_t>(value.code));
  const std::size_t width = size_width(value.code);
  if (width == 1) bytes.u8(static_cast<std::uint8_t>(value.raw.size()));
  if (width == 4) bytes.u32(static_cast<std::uint32_t>(value.raw.size()));
  bytes.bytes(value.raw);
  return counted();
}

Writer& Writer::descriptor(const Value& descriptor) {
  *out_.extend(1) = static_cast<char>(Code::described);
  Writer(out_).value(descriptor);
  return *this;
}

void Writer::finish_wide(Code wide, std::size_t start, std::uint32_t count) {
  constexpr std::size_t kWideHeadBytes = 9;
  const std::size_t item_bytes = out_.size() - start - kNarrowHeadBytes;
  (void)out_.extend(kWideHeadBytes - kNarrowHeadBytes);
  char* at = out_.data() + start;
  std::memmove(at + kWideHeadBytes, at + kNarrowHeadBytes, item_bytes);
  at[0] = static_cast<char>(wide);
  amqp::store(at + 1, static_cast<std::uint32_t>(item_bytes + sizeof count));
  amqp::store(at + 5, count);
}

void Writer::make_array(Code wide, std::size_t start, std::uint32_t count) {
  const std::string items(out_.view().substr(start));
  out_.truncate(start);
  (void)out_.extend(kNarrowHeadBytes);
  amqp::Writer bytes(out_);
  bytes.u8(static_cast<std::uint8_t>(wide));
  for (Reader reader(items); !reader.at_end();) {
    const Value item = reader.next();
    if (wide < Code::list32) {
      bytes.long_string(item.raw);
      continue;
    }
    const Items inner(item);
    bytes.u32(static_cast<std::uint32_t>(inner.rest().size() + sizeof count));
    bytes.u32(inner.size());
    bytes.bytes(inner.rest());
  }
  finish(Code::array8, start, count);
}

}  // namespace waybill::amqp10
