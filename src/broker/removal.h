#pragma once

#include <deque>

#include "broker/scheduler.h"

namespace waybill::broker {

/// Takes apart what has been deleted in a vhost, in slices: the consumers and bindings of a queue
/// or exchange, or all that the vhost had. The catalog marks what is not finished, so a restart
/// goes on with it.
class Removal final : public Task {
 public:
  Removal(Vhost& vhost, ObjectId vhost_id) : Task(Stage::background, vhost_id), vhost_(vhost) {}

  /// For a holder that is `deleted`. A few consumers and bindings are gone before this returns.
  void take_apart(Holder& holder);
  /// For the vhost, once it is `deleted`.
  void remove_all();

  [[nodiscard]] Progress run() override;

 private:
  /// False if nothing of the vhost is left.
  [[nodiscard]] bool delete_some_part();

  Vhost& vhost_;
  /// Removing a binding may delete an exchange. They wait here, so that a long chain of them cannot
  /// exhaust the stack.
  std::deque<Holder*> holders_;
  bool running_ = false;
};

}  // namespace waybill::broker
