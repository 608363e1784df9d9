#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "library/client/channel.h"
#include "library/client/failure_note.h"
#include "library/client/outgoing.h"
#include "library/client/topology.h"
#include "waybill/publisher.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::client {

class PublishChannel;

/// A delivery that has not been acknowledged.
struct Envelope : Content {
  std::uint64_t tag = 0;
  /// Tells apart the openings of a channel, since each numbers its tags from 1.
  std::uint64_t epoch = 0;
  bool redelivered = false;
  int attempt = 1;
  bool last_attempt = false;
  /// Of the latest failure in this process.
  FailureNote note{};
};

/// The exchange that the sender named, even if this is a copy made for a retry.
[[nodiscard]] std::string_view first_exchange_of(const Envelope& envelope);

/// Counts one queue's attempts, and where a failed message cannot wait or be parked in its queue,
/// makes the copy that does. Used only on the connection's thread.
class Retrier {
 public:
  Retrier(Session& session, std::string queue, std::vector<std::chrono::milliseconds> waits);

  /// Looks up how the queue was declared to the current broker.
  void refresh();
  [[nodiscard]] const QueueTraits& traits() const { return traits_; }

  /// Sets the attempt from the headers.
  void count(Envelope& envelope) const;
  void set_attempt(Envelope& envelope, std::int64_t failures) const;
  /// What the handler asked for, or else the wait that follows this attempt.
  [[nodiscard]] std::chrono::milliseconds wait_after(const Envelope& failed) const;

  /// Publishes the copy: to `QUEUE.parked` after the last attempt, and otherwise with a delay.
  /// The caller must keep this object until `on_outcome` has run.
  void copy(std::shared_ptr<const Envelope> failed, OnOutcome on_outcome);
  void retire();

 private:
  [[nodiscard]] std::vector<Declaration> steps_for(const Envelope& failed) const;
  /// Adds as much of the error as fits in a frame, once the draft is otherwise complete.
  void add_error(std::string_view error, amqp::TableBuilder& headers, Draft& draft) const;
  void publish_copy(const Envelope& failed, OnOutcome on_outcome);

  Session& session_;
  const std::string queue_;
  /// Leads to the queue whatever the routing key, which dead-lettering may still need.
  const std::string retry_exchange_;
  const std::string parked_queue_;
  const std::vector<std::chrono::milliseconds> default_waits_;
  QueueTraits traits_;
  std::shared_ptr<PublishChannel> publisher_;
  bool retry_queues_declared_ = false;
  bool retired_ = false;
};

}  // namespace waybill::client
