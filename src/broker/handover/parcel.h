#pragma once

#include <optional>
#include <string>

#include "broker/inspection/listing.h"
#include "broker/routing/publish.h"

namespace waybill::broker {

/// A message on its way to another broker, with all that this one knows of it. It travels as a
/// publish whose headers are its fields, and whose body is the message's.
struct Parcel {
  Kind kind{};        ///< Of its holder.
  ObjectId holder{};  ///< At the source.
  State state{};
  Message message;
  bool was_out = false;         ///< A consumer has had it, which counts in its group.
  WallTime since;               ///< When it first became ready, or was parked.
  WallTime due;                 ///< Of one that is scheduled.
  std::optional<Duration> ttl;  ///< Its queue's.
  bool deduped = false;         ///< Whether its queue's keys are carried too.
  std::optional<amqp::Value> publish_id;

  /// The fields of a stored message. Its publish id is the same for as long as it stays in `row`.
  [[nodiscard]] static std::string pack(Holder& holder, const Row& row, const Message& message);
  /// For a message whose body has failed its checksum since it was packed.
  [[nodiscard]] static std::string as_damaged(amqp::Table fields);

  /// Checks all that a stored message must be. It keeps views of `publication`.
  [[nodiscard]] static Result<Parcel> unpack(const Publication& publication, WallTime now);
};

}  // namespace waybill::broker
