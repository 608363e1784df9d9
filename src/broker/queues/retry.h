#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "broker/message.h"

namespace waybill::broker {

/// How a delivery came back to its queue.
enum class Return : std::uint8_t {
  nack,
  reject,
  lost,       ///< With a connection that broke, a channel error or a consumer time-out.
  closed,     ///< With a channel or connection that was closed cleanly, or by basic.recover.
  untouched,  ///< From a look by the HTTP API or by `migrate`, or because the broker stops.
  nack_without_requeue,
  reject_without_requeue,
};

constexpr bool is_without_requeue(Return how) { return how >= Return::nack_without_requeue; }

/// What a reject or nack without requeue does.
enum class OnReject : std::uint8_t {
  drop,   ///< Dead-letters the message, or else drops it.
  park,   ///< Dead-letters the message, or else parks it.
  retry,  ///< Counts as a requeue.
};

/// A queue's rule for messages that come back.
struct RetryRule {
  enum class Type : std::uint8_t { all, failed, returned, disabled };

  std::vector<Duration> schedule;
  std::optional<Duration> min;
  std::optional<Duration> max;
  std::optional<double> multiplier;
  Type type = Type::all;
  double jitter_percent = 0;
  std::optional<std::int64_t> limit;  ///< As given. Negative is none.
  OnReject on_reject = OnReject::drop;
  bool nack_counts = true;
  bool quorum = false;

  bool operator==(const RetryRule&) const = default;

  [[nodiscard]] bool has_wait() const { return !schedule.empty() || min; }

  /// Whether tries are counted at all, and shown in `x-delivery-count`.
  [[nodiscard]] bool counts() const { return quorum || has_wait() || limit >= 0; }

  /// What a return counts as on this queue.
  [[nodiscard]] Return taken_as(Return how) const;

  /// Whether it spends an attempt, or would on a queue that counts them.
  [[nodiscard]] bool is_failure(Return how) const;
  /// A return with a wait of its own counts on any queue, so that its consumer can back off.
  [[nodiscard]] Tries after(Tries tries, Return how, bool has_own_wait = false) const;
  /// `limit`, or else what the rule implies. Empty if there is none.
  [[nodiscard]] std::optional<std::int64_t> effective_limit() const;
  [[nodiscard]] bool is_spent(Tries tries) const;
  [[nodiscard]] bool waits(Return how) const;

  /// `tries` includes this return. `chance` lies in [0, 1).
  [[nodiscard]] Duration wait(Tries tries, double chance) const;
};

}  // namespace waybill::broker
