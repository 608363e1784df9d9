#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "waybill/connection.h"
#include "waybill/message.h"

namespace waybill {

namespace client {
class PublishChannel;
}

/// What became of one message.
struct Outcome {
  enum class Status : std::uint8_t {
    /// The broker has taken responsibility for it.
    confirmed,
    /// It reached no queue (code 312).
    returned,
    /// It was refused, through a fault of its own or of its target: a full queue (code 0), no
    /// permission (403), a missing exchange (404), a bad value (406), or a need for an extension
    /// that the broker lacks (540). Other messages are not affected.
    nacked,
    /// No answer came, because of an outage. It may or may not have arrived.
    unknown,
  };

  Status status = Status::unknown;
  int code = 0;
  /// One line for a person; empty if confirmed.
  std::string reason{};

  [[nodiscard]] bool confirmed() const { return status == Status::confirmed; }
};

/// Called exactly once, on the connection's thread. It must not block, but may publish.
using OnOutcome = std::function<void(const Outcome&)>;

/// When a recurring message runs.
struct Cron {
  /// Five fields, six with the seconds first, or such as `@daily` or `@every 90s`.
  std::string expression{};
  /// An IANA name such as `Europe/Berlin`. Empty is UTC.
  std::string zone{};
};

struct PublisherOptions {
  /// The most messages, and bytes, that may await an outcome. One message always fits.
  std::size_t window = 4'096;
  std::size_t window_bytes = std::size_t{64} << 20;
  /// How long after the call a message without an answer ends as `unknown`.
  std::chrono::milliseconds timeout{30'000};
  /// Whether unanswered messages are sent again, in order, after a reconnect, rather than ending
  /// as `unknown`. Each carries an `x-publish-id` (its own header, or a fresh one), so Waybill
  /// drops the repeats. RabbitMQ may deliver such a message twice.
  bool resend = true;
};

/// Publishes with confirms, in the order of the calls. Safe on any thread.
///
/// Each call has two forms. With a callback it is pipelined: it blocks only while the window is
/// full, and never on the connection's thread. Without one it blocks until the outcome is known.
class Publisher {
 public:
  explicit Publisher(Connection& connection, PublisherOptions options = {});

  /// Blocks as `flush` does.
  ~Publisher();
  Publisher(const Publisher&) = delete;
  Publisher& operator=(const Publisher&) = delete;

  void publish(const Message& message, OnOutcome on_outcome);
  [[nodiscard]] Outcome publish(const Message& message);

  /// Has the broker hold the message for `delay`, which is at most 3,652 days.
  void publish_after(std::chrono::milliseconds delay, const Message& message, OnOutcome on_outcome);
  [[nodiscard]] Outcome publish_after(std::chrono::milliseconds delay, const Message& message);

  /// Has the broker hold the message until `time`.
  void publish_at(std::chrono::system_clock::time_point time, const Message& message,
                  OnOutcome on_outcome);
  [[nodiscard]] Outcome publish_at(std::chrono::system_clock::time_point time,
                                   const Message& message);

  /// Has the broker hold the message under its `schedule_key`, and release a copy at each time that
  /// `cron` names. Publishing it again replaces its content, and shifts no run. Needs Waybill.
  void publish_recurring(const Cron& cron, const Message& message, OnOutcome on_outcome);
  [[nodiscard]] Outcome publish_recurring(const Cron& cron, const Message& message);

  /// Cancels the held message that has the `exchange`, `routing_key` and `schedule_key` of `held`.
  /// The outcome is `returned` if nothing was held any more. Needs Waybill.
  void cancel(const Message& held, OnOutcome on_outcome);
  [[nodiscard]] Outcome cancel(const Message& held);

  /// Blocks until every earlier message's callback has run, which `timeout` bounds.
  void flush();

 private:
  std::shared_ptr<client::Session> session_;
  std::shared_ptr<client::PublishChannel> channel_;
};

}  // namespace waybill
