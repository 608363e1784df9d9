#include "broker/keys.h"

#include "broker/broker.h"
#include "broker/definitions.h"
#include "broker/routing/directives.h"
#include "broker/window_key.h"

namespace waybill::broker {
namespace {

store::LookUp<WindowKey> find_current(Broker& broker, KeyHash hash, IfCold if_cold) {
  const auto [found, deferred] = broker.store().keys().find_timed(hash, if_cold);
  if (!found || found->until <= broker.now()) return {.deferred = deferred};
  const WindowKey key = WindowKey::from(*found);
  return {key.state == WindowKey::State::forgotten ? std::nullopt : std::optional(key)};
}

/// A dedupe key that lasts while its message is in the queue. Nothing reads the message through it,
/// so it is stored with the message's area in place of the size of its body.
struct PresenceKey {
  Row message;
  Area area{};

  [[nodiscard]] static PresenceKey from_row(const Row& row) { return {row, Area(row.body_bytes)}; }
  [[nodiscard]] Row to_row() const {
    Row row = message;
    row.body_bytes = static_cast<std::uint32_t>(area);
    return row;
  }
};

std::optional<amqp::Value> dedupe_value(const Settings& settings,
                                        const amqp::Properties& properties) {
  if (!settings.dedupes()) return std::nullopt;
  const auto value = find_header(
      properties, settings.dedupe_header ? *settings.dedupe_header : header::kDedupeKey);
  if (value && !value->raw.empty()) return value;
  if (!settings.dedupe_window || properties.message_id.value_or("").empty()) return std::nullopt;
  return amqp::Value{amqp::FieldType::string, *properties.message_id};
}

void forget_window_key(Queue& queue, KeyHash key, WallTime known_by, bool durable) {
  auto found = find_current(queue.broker(), key, IfCold::wait).found;
  if (!found || (found->span != Duration::zero() && found->accepted_at() > known_by)) return;
  found->state = WindowKey::State::forgotten;
  queue.store().keys().add(found->under(key, queue.key_owner()), durable);
}

}  // namespace

KeyHash hash_key(ObjectId owner, KeySpace space, const amqp::Value& key) {
  if (key.as_integer()) return hash_key(owner, space, key_text(key));
  return hash_key(owner, space, key.raw);
}

Known is_remembered(Broker& broker, KeyHash key, IfCold if_cold) {
  const auto [found, deferred] = find_current(broker, key, if_cold);
  if (!found) return deferred ? Known::later : Known::no;
  return found->state == WindowKey::State::partly ? Known::partly : Known::yes;
}

void remember(const Queue& queue, KeyHash dedupe_key) {
  const Duration span = queue.settings().dedupe_span();
  const WindowKey key{queue.broker().now() + span, span};
  queue.store().keys().add(key.under(dedupe_key, queue.key_owner()), queue.stored());
}

void remember_publish_id(const Vhost& vhost, KeyHash key, Known how) {
  Broker& broker = vhost.broker();
  const Duration span = broker.options().publish_id_window;
  const auto state = how == Known::partly ? WindowKey::State::partly : WindowKey::State::known;
  const WindowKey id{broker.now() + span, span, state};
  broker.store().keys().add(id.under(key, Definitions::key_owner(vhost)), true);
}

std::optional<KeyHash> dedupe_key(const Queue& queue, const amqp::Properties& properties) {
  const Settings& settings = queue.settings();
  const auto value = dedupe_value(settings, properties);
  if (!value) return std::nullopt;
  const KeySpace space = settings.dedupes_by_presence() ? KeySpace::presence : KeySpace::window;
  return hash_key(queue.id(), space, *value);
}

Known is_duplicate(const Queue& queue, KeyHash key, const amqp::Properties& properties,
                   IfCold if_cold) {
  if (!queue.settings().dedupes_by_presence()) {
    const Known known = is_remembered(queue.broker(), key, if_cold);
    if (known != Known::no || queue.lineages().empty()) return known;
    return queue.lineages().knows(queue.broker(), KeySpace::window,
                                  *dedupe_value(queue.settings(), properties), if_cold);
  }
  const auto [row, deferred] = queue.store().keys().find_message(key, if_cold);
  if (!row) return deferred ? Known::later : Known::no;
  const auto [message, area] = PresenceKey::from_row(*row);
  const store::List* list = queue.store().find_list(queue.list_id(area));
  return list != nullptr && list->holds(message) ? Known::yes : Known::no;
}

[[gnu::noinline]] void mark_present(Queue& queue, const amqp::Properties& properties,
                                    const Row& row) {
  const auto key = dedupe_key(queue, properties);
  if (key) queue.store().keys().add(*key, PresenceKey{row, area_of(row.list)}.to_row());
}

void forget_dedupe_key(Queue& queue, const amqp::Properties& properties, WallTime known_by) {
  const auto value = dedupe_value(queue.settings(), properties);
  if (!value || queue.settings().dedupes_by_presence()) return;
  forget_window_key(queue, hash_key(queue.id(), KeySpace::window, *value), known_by,
                    queue.stored());
  for (const Lineage& lineage : queue.lineages().all()) {
    forget_window_key(queue, lineage.hash(KeySpace::window, *value), known_by, true);
  }
}

}  // namespace waybill::broker
