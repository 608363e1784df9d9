#pragma once

#include "broker/types.h"

namespace waybill::broker {

struct Binding;

/// Told of what federation has to follow. No call may change the broker.
class TopologyWatcher {
 public:
  virtual ~TopologyWatcher() = default;

  /// It is new or deleted, or has another policy.
  virtual void on_changed(Holder& holder) = 0;
  virtual void on_binding(const Binding& binding, bool added) = 0;
  /// A `federated` queue may now have, or no longer have, a consumer that waits.
  virtual void on_demand_changed(Queue& queue) = 0;
};

}  // namespace waybill::broker
