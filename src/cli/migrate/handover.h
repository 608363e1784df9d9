#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cli/migrate/ends.h"

/// From Waybill to Waybill. The source's HTTP API gives out publishes that only the target
/// understands, and removes each message once the target has confirmed it.
namespace waybill::cli {

/// Why the target takes no handover; empty if it does.
[[nodiscard]] std::string why_no_handover_to_target(Ends& ends);

/// Carries at least `most` messages in any state, or else all. Returns how many, or nothing if the
/// source's user lacks the right.
[[nodiscard]] std::optional<std::uint64_t> hand_over(Ends& ends, const Holding& holding,
                                                     std::uint64_t most);

/// Copies the vhost's dedupe keys and publish ids.
class KeyCarrier {
 public:
  explicit KeyCarrier(Ends& ends) : ends_(ends) {}

  /// Those that have come since the last call. False if the source gives no handover.
  bool carry();
  [[nodiscard]] bool has_left_any() const { return !lacking_.empty(); }

 private:
  Ends& ends_;
  std::uint64_t since_ = 0;
  std::set<std::string> lacking_;  ///< Queues that the target does not have.
};

}  // namespace waybill::cli
