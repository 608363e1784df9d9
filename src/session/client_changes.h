#pragma once

#include <cstdint>
#include <memory>

#include "broker/queues/returns.h"
#include "session/sessions.h"

namespace waybill::session {

/// What one client has changed, and the deliveries that it has given back. All of it has to be safe
/// before the client hears that it is closed.
class ClientChanges final : private broker::Task {
 public:
  ClientChanges(Sessions& sessions, broker::ObjectId vhost);

  /// Call after a change that may be durable.
  void note() { end_ = store_.end(); }

  /// Add them oldest first. Their queues deliver nothing until `start_returns`.
  void add_return(broker::Returned returned);
  void start_returns();
  /// How many are not made yet.
  [[nodiscard]] std::size_t returns_pending() const { return returns_ ? returns_->pending() : 0; }

  /// Whether those that go straight back are in their queues, which never waits for the disk.
  [[nodiscard]] bool all_requeued() const { return !returns_ || returns_->all_requeued(); }
  /// Whether the others have been moved too.
  [[nodiscard]] bool all_made();
  /// Whether the client's next request may go ahead: it would see all its returns, or else the rest
  /// are waiting for some fault to be put right.
  [[nodiscard]] bool are_visible();

  /// Where the log has to be safe for a close, once `all_made`. Other clients' changes, up to
  /// `wanted`, are waited for only while the store works.
  [[nodiscard]] store::Offset to_await(store::Offset wanted) const;

 private:
  /// Lowers the charge as the returns are made.
  [[nodiscard]] Progress run() override;

  Sessions& sessions_;
  store::Store& store_;
  broker::ObjectId vhost_;
  store::Offset end_{};
  std::shared_ptr<broker::Returns> returns_;
  Ledger::Charge charge_;
  bool has_returned_ = false;
};

}  // namespace waybill::session
