#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "broker/types.h"
#include "store/store.h"
#include "wire/amqp091/properties.h"

/// Dedupe keys and schedule keys, on the store's one key index.
namespace waybill::broker {

using store::KeyHash;

/// Part of a key's hash, and so stored on disk.
enum class KeySpace : std::uint8_t {
  schedule = 1,
  window = 2,
  presence = 3,
  publish_ids = 4,
  traces = 5,
  copies = 6,
  groups = 10,
  group_rates = 11,
  errors = 12,
  recurring = 20,
  adopted = 40,
};

[[nodiscard]] inline KeyHash hash_key(ObjectId owner, KeySpace space, std::string_view key) {
  return store::hash_key(key, (raw(owner) << 8U) | static_cast<std::uint8_t>(space));
}

[[nodiscard]] KeyHash hash_key(ObjectId owner, KeySpace space, const amqp::Value& key);

/// The answer of a look-up that may have had to go to the disk.
enum class Known : std::uint8_t {
  no,
  yes,
  later,
  partly,  ///< A publish id that only some of its targets took. Each of those has a key of its own.
};

/// For a key that lasts for a time.
[[nodiscard]] Known is_remembered(Broker& broker, KeyHash key, IfCold if_cold);
void remember(const Queue& queue, KeyHash dedupe_key);
void remember_publish_id(const Vhost& vhost, KeyHash key, Known how = Known::yes);

/// Empty if the queue does not dedupe, or the message has no key.
[[nodiscard]] std::optional<KeyHash> dedupe_key(const Queue& queue,
                                                const amqp::Properties& properties);
/// `key` is the `dedupe_key` of `properties`.
[[nodiscard]] Known is_duplicate(const Queue& queue, KeyHash key,
                                 const amqp::Properties& properties, IfCold if_cold);

/// Makes a key last while the message in `row` does. Each move within the queue repeats this.
void mark_present(Queue& queue, const amqp::Properties& properties, const Row& row);

/// Lets the queue accept this message again. A key recorded after `known_by` is another message's,
/// and stays.
void forget_dedupe_key(Queue& queue, const amqp::Properties& properties,
                       WallTime known_by = kNever);

}  // namespace waybill::broker
