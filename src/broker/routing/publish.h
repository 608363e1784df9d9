#pragma once

#include <cstdint>
#include <string_view>

#include "broker/message.h"
#include "broker/types.h"
#include "wire/amqp091/properties.h"

namespace waybill::broker {

/// A message as its publisher sent it.
struct Publication {
  std::string_view routing_key;
  std::string_view raw_properties;
  const amqp::Properties& properties;  ///< The same, parsed and checked.
  std::string_view body;
  bool mandatory = false;
  store::BodyBuffer* buffer = nullptr;  ///< If it holds `body`. The store may take its memory over.
  const std::string_view* envelope = nullptr;  ///< If it came by AMQP 1.0: see `Message`.
};

/// In which of its targets a message was dropped as a duplicate.
enum class Duplicate : std::uint8_t { no, in_some, in_all };

struct Published {
  bool deferred = false;  ///< A look-up is waiting for the disk. Nothing changed: publish it again.
  bool routed = true;     ///< For a cancel: something was cancelled.
  bool nacked = false;
  bool refused = false;  ///< By a full queue. A duplicate may be nacked without that.
  bool durable = false;  ///< A confirm has to wait until the store is safe.
  bool had_publish_id = false;
  Duplicate duplicate = Duplicate::no;
  const Queue* deduped_in = nullptr;  ///< The last that looked its key up. Valid within the slice.

  [[nodiscard]] bool was_keyed() const { return had_publish_id || deduped_in != nullptr; }
};

/// How far `publish` goes.
enum class Commit : std::uint8_t {
  if_warm,  ///< Defers rather than wait for the disk.
  always,
  never,  ///< Checks the message and starts its look-ups, as before a transaction commits.
};

/// Routes and stores a message, with all that its headers ask. A bad header stores nothing.
[[nodiscard]] Result<Published> publish(Exchange& exchange, const Publication& publication,
                                        Commit commit);

/// Has the CPU fetch what the look-ups of a coming message will read, if it goes as `like` went.
void prefetch_keys(const Vhost& vhost, const Published& like, const amqp::Properties& properties);

[[nodiscard]] Message message_of(const Exchange& exchange, const Publication& publication);

}  // namespace waybill::broker
