#pragma once

#include <memory>
#include <optional>

#include "broker/inspection/walk.h"
#include "store/body_buffer.h"
#include "store/body_stream.h"

namespace waybill::broker {

/// Reads a body that is kept apart, for a message that cannot share it: one that goes from a
/// durable place to a transient one, or back. A long one is read in slices.
class BodyLoader {
 public:
  /// Call it for one row until it gives `next`. Then `message` has its body, until the next call or
  /// read, or else is `damaged`.
  [[nodiscard]] Step load(store::Store& store, const Row& row, Message& message);

 private:
  [[nodiscard]] Step load_in_pieces(store::Store& store, const Row& row, Message& message);

  MessageId id_{};
  std::unique_ptr<store::BodyStream> stream_;
  std::optional<store::BodyBuffer> buffer_;
};

}  // namespace waybill::broker
