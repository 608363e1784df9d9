#pragma once

#include <cstdint>
#include <set>

#include "broker/holder.h"

namespace waybill::broker {

/// Keeps an upgrade from dropping stored messages.
///
/// In 0.1.0 an argument always beat a policy, and no policy was passed over. A queue that it has
/// stored, and that today's rule would make drop messages sooner, keeps the gentler of the two
/// settings until it is first empty, or a changed policy applies to it.
class SparedQueues {
 public:
  explicit SparedQueues(Broker& broker) : broker_(broker) {}

  /// For each queue that 0.1.0 has stored, once all definitions are loaded.
  void consider(Queue& queue);

  /// What is in force for `holder`, where today's rule gives `settings`.
  [[nodiscard]] Settings soften(const Holder& holder, Settings settings) const;

  /// From now on, and after restarts, today's rule holds for it. The caller applies that.
  void remove(const Holder& holder);

  /// Looks at a few of the queues, and ends the sparing of those that are empty.
  void release_emptied() {
    if (!ids_.empty()) look_at_some();
  }

 private:
  void look_at_some();

  Broker& broker_;
  std::set<ObjectId> ids_;
  ObjectId last_seen_ = 0;
};

}  // namespace waybill::broker
