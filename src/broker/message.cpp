#include "broker/message.h"

#include <charconv>

namespace waybill::broker {

amqp::Cursor Message::encode_notes(amqp::Cursor cursor) const {
  amqp::Writer writer(cursor);
  writer.u32(notes.tries.attempts);
  writer.u32((std::uint32_t{notes.tries.nacks} << 20U) | notes.tries.returns);
  writer.u64(static_cast<std::uint64_t>(notes.retry_at));
  writer.long_string(notes.hidden_keys);
  writer.long_string(notes.targets);
  writer.u64(raw(notes.first_id));
  writer.long_string(notes.annotations);
  return cursor;
}

amqp::Reader Message::decode_notes(amqp::Reader reader) {
  notes.tries.attempts = reader.u32();
  const std::uint32_t nacks_and_returns = reader.u32();
  notes.tries.returns = nacks_and_returns & Tries::kReturnsMax;
  notes.tries.nacks = nacks_and_returns >> 20U;
  notes.retry_at = static_cast<std::int64_t>(reader.u64());
  notes.hidden_keys = reader.long_string();
  notes.targets = reader.long_string();
  if (!has(kMoreNotes)) return reader;
  notes.first_id = MessageId{reader.u64()};
  notes.annotations = reader.long_string();
  return reader;
}

/// Keeps what still parses, to help an operator tell which message it was.
void Message::salvage(bool head_parses) {
  amqp::Properties checked;
  const bool parses = head_parses && amqp::parse_properties(properties, checked);
  *this = {.exchange = parses ? exchange : "",
           .routing_key = parses ? routing_key : "",
           .properties = parses ? properties : amqp::kNoProperties,
           .body = body,
           .parked_for = Reason::damaged,
           .damaged = true};
}

std::optional<Message> read_head(store::Store& store, const Row& row, IfCold if_cold) {
  const store::Content content = store.contents().read_head(row, if_cold);
  if (content.state == store::Content::State::deferred) return std::nullopt;
  return Message::decode(content, row);
}

std::optional<Message> read_front(store::Store& store, const store::List& list, const Row& row) {
  auto message = read_head(store, row, IfCold::defer);
  if (!message) store.contents().read_ahead(list.window(), false);
  return message;
}

bool load_body(store::Store& store, Message& message, std::string& storage) {
  store::Body& body = message.body;
  if (body.bytes.size() == body.size) return true;
  const store::Content content = store.contents().read_body(body.stored, body.size, IfCold::wait);
  if (content.state != store::Content::State::sound) return false;
  body.bytes = storage = content.body;
  return true;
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
