#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "broker/broker.h"

namespace waybill::server {

/// What one client has changed. All of it has to be safe before the client hears close-ok.
class ClientChanges {
 public:
  explicit ClientChanges(broker::Broker& broker) : broker_(broker) {}

  /// Call after a change that may be durable.
  void note() { end_ = broker_.store().end(); }

  /// Takes what `Broker::give_back` returned for the client's rejects.
  void note_returns(std::uint64_t through) {
    note();
    if (through > broker_.returns_made()) returns_through_ = through;
  }

  /// False while the broker is still putting some of its rejects off.
  [[nodiscard]] bool all_made() {
    if (returns_through_ > broker_.returns_made()) return false;
    if (std::exchange(returns_through_, 0) != 0) note();
    return true;
  }

  /// Where the log has to be safe for a close, once `all_made`. Other clients' changes, up to
  /// `wanted`, are waited for only while the store works.
  [[nodiscard]] store::Offset to_await(store::Offset wanted) const {
    return broker_.store().stalled() ? end_ : std::max(end_, wanted);
  }

 private:
  broker::Broker& broker_;
  store::Offset end_{};
  std::uint64_t returns_through_ = 0;
};

}  // namespace waybill::server
