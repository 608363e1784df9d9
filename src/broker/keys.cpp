#include "broker/keys.h"

#include "broker/broker.h"
#include "broker/routing/directives.h"

namespace waybill::broker {
namespace {

/// In the `record_bytes` of a timed key: it cancels the rows of that key before it.
constexpr std::uint32_t kForgotten = 1;

/// Likewise, for `Known::partly`.
constexpr std::uint32_t kPartly = 2;

bool is_current(const std::optional<Row>& row, WallTime now) {
  return row && row->stamp > ticks(now) && row->record_bytes != kForgotten;
}

}  // namespace

KeyHash hash_key(ObjectId owner, KeySpace space, const amqp::Value& key) {
  if (key.as_integer()) return hash_key(owner, space, key_text(key));
  return hash_key(owner, space, key.raw);
}

Known is_remembered(const Broker& broker, KeyHash key, IfCold if_cold) {
  const auto found = broker.store().keys().newest(key, if_cold);
  if (found.deferred) return Known::later;
  if (!is_current(found.row, broker.now())) return Known::no;
  return found.row->record_bytes == kPartly ? Known::partly : Known::yes;
}

void remember(Broker& broker, KeyHash key, Duration span, bool durable, Known how) {
  broker.store().add_timed_key({.list = key.high,
                                .rank = key.low,
                                .offset = store::Offset{static_cast<std::uint64_t>(span.count())},
                                .record_bytes = how == Known::partly ? kPartly : 0,
                                .stamp = ticks(broker.now() + span)},
                               durable);
}

std::optional<KeyHash> dedupe_key(const Queue& queue, const amqp::Properties& properties) {
  const Settings& settings = queue.settings();
  if (!settings.dedupes()) return std::nullopt;
  const KeySpace space = settings.dedupes_by_presence() ? KeySpace::presence : KeySpace::window;
  const auto value = find_header(
      properties, settings.dedupe_header ? *settings.dedupe_header : header::kDedupeKey);
  if (value && !value->raw.empty()) return hash_key(queue.id(), space, *value);
  if (!settings.dedupe_window || properties.message_id.value_or("").empty()) return std::nullopt;
  return hash_key(queue.id(), space, *properties.message_id);
}

Known is_duplicate(const Queue& queue, KeyHash key, IfCold if_cold) {
  if (!queue.settings().dedupes_by_presence()) return is_remembered(queue.broker(), key, if_cold);
  store::Store& store = queue.broker().store();
  const auto found = store.keys().newest(key, if_cold);
  if (found.deferred) return Known::later;
  if (!found.row) return Known::no;
  const store::List* list = store.find_list(queue.list_id(Area(found.row->body_bytes)));
  return list != nullptr && list->holds(*found.row) ? Known::yes : Known::no;
}

[[gnu::noinline]] void mark_present(Queue& queue, const amqp::Properties& properties,
                                    const Row& row) {
  const auto key = dedupe_key(queue, properties);
  if (!key) return;
  // Nothing reads the message through this row, so its size can say where it is instead.
  Row marker = row;
  marker.body_bytes = static_cast<std::uint32_t>(area_of(row.list));
  queue.broker().store().add_key(*key, marker);
}

void forget_dedupe_key(Queue& queue, const amqp::Properties& properties, WallTime known_by) {
  const auto key = dedupe_key(queue, properties);
  if (!key || queue.settings().dedupes_by_presence()) return;
  store::Store& store = queue.broker().store();
  auto row = store.keys().newest(*key, IfCold::wait).row;
  if (!is_current(row, queue.broker().now())) return;
  // The row has its own span, since a policy may have changed the queue's. It is 0 from 0.1.0.
  const Duration span(raw(row->offset));
  if (span != Duration::zero() && time_of(row->stamp) - span > known_by) return;
  row->record_bytes = kForgotten;
  store.add_timed_key(*row, queue.stored());
}

}  // namespace waybill::broker
