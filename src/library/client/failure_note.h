#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "library/client/frame_socket.h"

namespace waybill::client {

/// What is known of a delivery's failure, beside the verdict.
struct FailureNote {
  /// If it is empty, the message keeps the one that it has.
  std::string error{};
  std::optional<std::chrono::milliseconds> retry_after{};
  bool parks = false;

  /// For the exception that is being handled.
  [[nodiscard]] static FailureNote of_current_exception();
};

/// Writes nothing if the note is empty or the broker takes none. The delivery's reject must follow
/// on the same channel.
void write_note(FrameSocket& socket, std::uint16_t channel, std::uint64_t tag,
                const FailureNote& note);

}  // namespace waybill::client
