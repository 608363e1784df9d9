#include "broker/keys.h"

#include "broker/broker.h"
#include "broker/definitions.h"
#include "broker/routing/directives.h"

namespace waybill::broker {
namespace {

/// A dedupe key with a window, or a publish id.
struct WindowKey {
  /// Stored on disk by number.
  enum class State : std::uint32_t {
    known = 0,
    forgotten = 1,  ///< It cancels the keys with that hash before it.
    partly = 2,     ///< See `Known::partly`.
  };

  WallTime until;
  Duration span{};  ///< Its own, since a policy may change the queue's. It is 0 from 0.1.0.
  State state = State::known;

  [[nodiscard]] static WindowKey from(const store::TimedKey& key) {
    return {key.until, Duration(key.value[0]), static_cast<State>(key.value[1] >> 32U)};
  }
  [[nodiscard]] store::TimedKey under(KeyHash hash, store::Owner owner) const {
    return {hash,
            until,
            {static_cast<std::uint64_t>(span.count()), static_cast<std::uint64_t>(state) << 32U},
            owner};
  }
};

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
  const auto key = dedupe_key(queue, properties);
  if (!key || queue.settings().dedupes_by_presence()) return;
  auto found = find_current(queue.broker(), *key, IfCold::wait).found;
  if (!found || (found->span != Duration::zero() && found->until - found->span > known_by)) return;
  found->state = WindowKey::State::forgotten;
  queue.store().keys().add(found->under(*key, queue.key_owner()), queue.stored());
}

}  // namespace waybill::broker
