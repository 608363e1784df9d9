#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "waybill/connection.h"
#include "waybill/message.h"

namespace waybill {

namespace client {
class WorkerPool;
}

struct Delivery : Message {
  /// Whether the broker may have delivered it before.
  bool redelivered = false;
  /// Counts from 1.
  int attempt = 1;
  /// Whether answering `retry` would park the message.
  bool last_attempt = false;
  /// Why it last failed, such as a handler's exception: the header `x-last-error`. Empty if
  /// unknown.
  std::string last_error{};
};

/// A handler's answer.
enum class Verdict : std::uint8_t {
  /// Acknowledge it.
  done,
  /// Deliver it again after the next wait, or park it if no wait is left.
  retry,
  /// It can never succeed: dead-letter it if the queue says where to. Otherwise Waybill parks it
  /// if the queue has retry waits, and else it is dropped.
  reject,
  /// Nothing is wrong with the message, but something it needs is down. It stays unacknowledged,
  /// spends no attempt, and is handled again after `postpone_wait`.
  postpone,
  /// Hand it back, and leave any wait or limit to the queue's own arguments and policy.
  requeue,
};

/// Thrown by a handler: as `retry`, with this wait in place of the next one.
class RetryAfter : public std::runtime_error {
 public:
  RetryAfter(std::chrono::milliseconds wait, const std::string& why)
      : std::runtime_error(why), wait_(wait) {}

  [[nodiscard]] std::chrono::milliseconds wait() const { return wait_; }

 private:
  std::chrono::milliseconds wait_;
};

/// Thrown by a handler: parks the message now, even if the queue has a dead-letter exchange.
class ParkNow : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Runs on a worker thread, on several at once if there are several. It may block, and may use the
/// connection and its publishers. An exception is logged, and the first 8 KiB of its text become
/// the message's `last_error`. Any but `ParkNow` counts as `retry`.
using Handler = std::function<Verdict(const Delivery&)>;

struct ConsumerOptions {
  /// With one worker, first attempts are made in the queue's order.
  int workers = 1;
  /// The most messages that may be unacknowledged.
  std::uint16_t prefetch = 256;
  /// The waits between attempts, for a queue that this connection has not declared with its own.
  std::vector<std::chrono::milliseconds> retry_waits{
      std::chrono::seconds{1}, std::chrono::seconds{10}, std::chrono::minutes{1},
      std::chrono::minutes{10}, std::chrono::hours{1}};
  std::chrono::milliseconds postpone_wait{1'000};
  /// Unless zero, the most messages to take from the queue; the next is left untouched. A
  /// `requeue` of one of the last `prefetch` reaches the broker only once all have arrived, or at
  /// `stop`. On RabbitMQ that goes for every verdict.
  std::uint64_t limit = 0;
  /// Arguments of `basic.consume`, such as `x-priority`.
  Table arguments{};
  /// Whether Waybill parks a message that has spent `retry_waits` in its own queue, and not in
  /// `NAME.parked`. Only there can it hold back its key, so set this if a policy groups the queue.
  bool park_in_place = false;
};

/// Runs a handler for each message of a queue, and resumes after a reconnect.
///
/// A message is acknowledged only after its handler has answered, so one that was being handled
/// during a crash or a lost connection is delivered again.
class Consumer {
 public:
  /// Blocks until the broker has accepted the subscription. Throws `Error` if it refuses, or
  /// cannot be reached for 30 s.
  Consumer(Connection& connection, std::string queue, Handler handler,
           ConsumerOptions options = {});

  /// Blocks as `stop` does.
  ~Consumer();
  Consumer(const Consumer&) = delete;
  Consumer& operator=(const Consumer&) = delete;

  /// Blocks until the running handlers have answered and the broker has their answers. Messages
  /// not yet begun go back to the queue. Safe on any thread but a handler's or the connection's.
  void stop();

 private:
  std::unique_ptr<client::WorkerPool> pool_;
};

}  // namespace waybill
