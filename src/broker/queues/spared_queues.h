#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "broker/holder.h"

namespace waybill::broker {

/// Keeps an upgrade from dropping stored messages.
///
/// In 0.1.0 an argument always beat a policy, and no policy was passed over. A queue that it has
/// stored, and that today's rule would make drop messages sooner, keeps the gentler of the two
/// settings until it is empty, or until a policy gives it other limits. If messages elsewhere are
/// on their way to it, being empty counts only from the next start.
class SparedQueues {
 public:
  explicit SparedQueues(Broker& broker) : broker_(broker) {}

  /// Takes the queues that 0.1.0 has stored, once all definitions are loaded.
  void consider(std::span<Queue* const> queues);

  [[nodiscard]] bool has(const Holder& holder) const;
  /// What is in force for `holder`, now that today's rule gives `strict`.
  [[nodiscard]] Settings soften(const Holder& holder, Settings strict);

  /// Looks at a few of the queues, and ends the sparing of those that are empty.
  void release_emptied() {
    if (!spared_.empty()) look_at_some();
  }

 private:
  struct Spared {
    Settings strict;
    bool awaits_messages = false;
  };

  /// From now on, and after restarts, today's rule holds for it.
  void release(Queue& queue);
  void look_at_some();

  Broker& broker_;
  std::map<ObjectId, Spared> spared_;
  ObjectId last_seen_{};
};

}  // namespace waybill::broker
