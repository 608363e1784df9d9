#pragma once

#include <cstdint>

#include "broker/groups/turns.h"

namespace waybill::broker {

/// Goes over the keys in a `GroupIndex` to learn again what only memory had: which keys may go, and
/// how many are held. It steps from key to key, so a long backlog of one costs nothing.
class KeySweep final : public Task {
 public:
  KeySweep(Queue& queue, const GroupIndex& index, Turns& turns);

  /// With `offers`, it also offers each key to the turns.
  void start(bool offers);
  [[nodiscard]] bool is_done() const { return part_ == kParts.size(); }
  /// Whether some key that may go could still be missing from the round.
  [[nodiscard]] bool owes_offers() const { return offers_ && !is_done(); }

  [[nodiscard]] std::uint64_t held_keys() const { return held_keys_; }
  /// Call the one before a held message is indexed, and the other after it is removed.
  void on_holding(GroupKey key) { held_keys_ += is_only_hold(key) ? 1 : 0; }
  void on_released(GroupKey key) { held_keys_ -= is_only_hold(key) ? 1 : 0; }

  [[nodiscard]] Progress run() override;

 private:
  [[nodiscard]] bool is_only_hold(GroupKey key) const;
  [[nodiscard]] bool is_wanted(Part part) const;
  void visit(Part part, store::Page& page);

  Queue& queue_;
  const GroupIndex& index_;
  Turns& turns_;
  std::size_t part_ = 0;
  Place after_;
  bool offers_ = false;
  std::uint64_t held_keys_ = 0;  ///< Among those that it has passed.
};

}  // namespace waybill::broker
