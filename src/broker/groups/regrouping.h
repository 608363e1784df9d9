#pragma once

#include <functional>

#include "broker/message.h"
#include "broker/scheduler.h"

namespace waybill::broker {

/// Reads the messages that a queue has when it starts to be grouped, or is grouped in another way.
class Regrouping final : public Task {
 public:
  /// `is_taken` says that a consumer has the message.
  using Visit = std::function<void(const Row& row, const Message& message, bool is_taken)>;

  Regrouping(Queue& queue, Visit visit, std::function<void()> on_done);

  /// A small queue is done before this returns.
  void start();
  [[nodiscard]] bool is_under_way() const { return end_id_ != MessageId{}; }

  [[nodiscard]] Progress run() override;

 private:
  /// The retries, the parked messages and then each lane. Null after the last.
  [[nodiscard]] store::List* current_list() const;
  [[nodiscard]] Progress read_page(const store::List& list);

  Queue& queue_;
  Visit visit_;
  std::function<void()> on_done_;
  MessageId end_id_{};  ///< Later messages are grouped as they come.
  std::size_t list_ = 0;
  Place after_;
};

}  // namespace waybill::broker
