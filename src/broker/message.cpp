#include "broker/message.h"

#include <charconv>

namespace waybill::broker {

amqp::Cursor Message::encode_notes(amqp::Cursor cursor) const {
  amqp::Writer writer(cursor);
  writer.u32(notes.tries.attempts);
  writer.u32(notes.tries.returns);
  writer.u64(static_cast<std::uint64_t>(notes.retry_at));
  writer.long_string(notes.hidden_keys);
  writer.long_string(notes.targets);
  return cursor;
}

amqp::Reader Message::decode_notes(amqp::Reader reader) {
  notes.tries.attempts = reader.u32();
  notes.tries.returns = reader.u32();
  notes.retry_at = static_cast<std::int64_t>(reader.u64());
  notes.hidden_keys = reader.long_string();
  notes.targets = reader.long_string();
  return reader;
}

std::optional<Duration> parse_expiration(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  std::int64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  const std::chrono::milliseconds lifetime{count};
  if (error != std::errc{} || end != text.end() || count < 0 || lifetime > kLongestLifetime) {
    return std::nullopt;
  }
  return lifetime;
}

}  // namespace waybill::broker
