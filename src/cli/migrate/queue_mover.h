#pragma once

#include <cstdint>

#include "cli/migrate/ends.h"

namespace waybill::cli {

/// What came of one go at a queue or exchange.
struct Moved {
  std::uint64_t count = 0;
  std::uint64_t left_to_fire = 0;  ///< They were looked at, and given back.
  bool withheld = false;           ///< The source has ready messages that it does not deliver.
};

/// Consumes up to `most` ready messages of any broker's queue, and publishes them to the target. It
/// gives back those that will expire into a dead-letter exchange.
[[nodiscard]] Moved move_ready(Ends& ends, const Holding& queue, std::uint64_t most);

}  // namespace waybill::cli
