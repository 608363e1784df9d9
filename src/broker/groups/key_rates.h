#pragma once

#include <optional>

#include "broker/groups/group_rule.h"

namespace waybill::broker {

/// Keeps each key of a queue to `x-group-rate`. What a key has used is among the store's timed
/// keys, and the keys that have to wait are in a list, so neither takes memory.
class KeyRates {
 public:
  enum class Answer : std::uint8_t { go, rest, deferred };

  KeyRates(Queue& queue, store::ListId resting);

  /// Requires a rate. After `Answer::rest`, `next_rested` gives the key when its time has come.
  [[nodiscard]] Answer ask(GroupKey key);
  /// For the key that has just been told to go.
  void count(GroupKey key);

  /// If there is none, the dispatcher is woken for the next.
  [[nodiscard]] store::LookUp<GroupKey> next_rested();

  void clear();
  void close();

 private:
  [[nodiscard]] store::KeyHash hash_of(GroupKey key) const;

  Queue& queue_;
  store::List& resting_;  ///< Empty messages. The rank is an uptime, and the stamp a key.
  double due_ = 0;        ///< Of the key that was last asked about. See `RateLimit`.
};

}  // namespace waybill::broker
