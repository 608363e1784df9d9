#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "broker/broker.h"
#include "broker/queues/returns.h"

namespace waybill::server {

/// What one client has changed. All of it has to be safe before the client hears close-ok.
class ClientChanges {
 public:
  explicit ClientChanges(broker::Broker& broker) : broker_(broker) {}

  /// Call after a change that may be durable.
  void note() { end_ = broker_.store().end(); }

  [[nodiscard]] broker::Returns& returns(const broker::Vhost& vhost) {
    if (!returns_) returns_ = std::make_shared<broker::Returns>(broker_, vhost.id());
    has_returned_ = true;
    return *returns_;
  }

  /// False while the broker is still putting some of its returns off.
  [[nodiscard]] bool all_made() {
    if (returns_ && !returns_->all_made()) return false;
    if (std::exchange(has_returned_, false)) note();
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
  std::shared_ptr<broker::Returns> returns_;
  bool has_returned_ = false;
};

}  // namespace waybill::server
