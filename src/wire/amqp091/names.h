#pragma once

#include <string_view>

namespace waybill::amqp {

/// How the name begins that a broker makes up for a queue that is declared without one.
inline constexpr std::string_view kServerNamedPrefix = "amq.gen-";

[[nodiscard]] constexpr bool is_server_named(std::string_view queue) {
  return queue.starts_with(kServerNamedPrefix);
}

/// Waybill's own flag for messages that move between brokers.
///
/// A publish with this header is never a duplicate, and is nacked by a full queue whatever its
/// `x-overflow`. A consumer with this argument is told `kTtlLeftName`, and its channel spends no
/// attempts when it closes.
inline constexpr std::string_view kMovingName = "x-moving";

/// The header with the milliseconds that a message has left before it expires.
inline constexpr std::string_view kTtlLeftName = "x-ttl-left";

/// The consumer argument of a shovel or federation link. Its channel spends no attempts when it
/// closes, and each message is delivered only once it is safe, with a `header::kPublishId` that
/// stays the same when it is delivered again.
inline constexpr std::string_view kLinkName = "x-link";
/// Beside that, a table that tells a stream where the link goes on.
inline constexpr std::string_view kLinkPlaceName = "x-link-place";
inline constexpr std::string_view kLinksCapability = "waybill_links";

/// As RabbitMQ's federation spells them.
namespace federation {

inline constexpr std::string_view kUpstreamKey = "federation-upstream";
inline constexpr std::string_view kSetKey = "federation-upstream-set";
inline constexpr std::string_view kPatternKey = "federation-upstream-pattern";

inline constexpr std::string_view kExchangeType = "x-federation-upstream";
inline constexpr std::string_view kMaxHops = "x-max-hops";
inline constexpr std::string_view kDownstreamName = "x-downstream-name";
inline constexpr std::string_view kDownstreamVhost = "x-downstream-vhost";
inline constexpr std::string_view kPurpose = "x-internal-purpose";
inline constexpr std::string_view kPurposeValue = "federation";

// A header and a binding argument, and two fields of their entries.
inline constexpr std::string_view kReceivedFrom = "x-received-from";
inline constexpr std::string_view kBoundFrom = "x-bound-from";
inline constexpr std::string_view kClusterName = "cluster-name";
inline constexpr std::string_view kVhost = "vhost";

}  // namespace federation

/// The type of an exchange that holds messages for their `header::kExchangeDelay`.
inline constexpr std::string_view kDelayedExchangeType = "x-delayed-message";

/// Where a consumer publishes why a delivery has failed. The routing key is the delivery tag.
inline constexpr std::string_view kFailureExchange = "amq.waybill.failure";
inline constexpr std::string_view kFailureNotesCapability = "waybill_failure_notes";

/// Where `waybill migrate` publishes what another Waybill hands over. `header::kHandover` says
/// which of these it is.
inline constexpr std::string_view kHandoverExchange = "amq.waybill.handover";
inline constexpr std::string_view kHandoverOfMessage = "message";
inline constexpr std::string_view kHandoverOfKeys = "keys";
inline constexpr std::string_view kHandoverOfLineages = "lineages";

/// The headers of a message.
namespace header {

// What a publisher asks of the broker.
inline constexpr std::string_view kDeliveryDelay = "x-opt-delivery-delay";
inline constexpr std::string_view kDeliveryTime = "x-opt-delivery-time";
inline constexpr std::string_view kExchangeDelay = "x-delay";
inline constexpr std::string_view kScheduleKey = "x-schedule-key";
inline constexpr std::string_view kScheduleCancel = "x-schedule-cancel";
inline constexpr std::string_view kScheduleCron = "x-schedule-cron";
inline constexpr std::string_view kScheduleZone = "x-schedule-zone";
inline constexpr std::string_view kPublishId = "x-publish-id";
inline constexpr std::string_view kDedupeKey = "x-deduplication-header";
inline constexpr std::string_view kHandover = "x-handover";

// Of a stream's messages. All but the first also say where a message that moves had been.
inline constexpr std::string_view kStreamFilterValue = "x-stream-filter-value";
inline constexpr std::string_view kStreamOffset = "x-stream-offset";
inline constexpr std::string_view kStreamTime = "x-stream-time";
inline constexpr std::string_view kStreamExchange = "x-stream-exchange";
inline constexpr std::string_view kStreamRoutingKey = "x-stream-routing-key";
inline constexpr std::string_view kStreamPrevious = "x-stream-previous";
inline constexpr std::string_view kStreamEnvelope = "x-stream-envelope";

// What a failure note asks of it.
inline constexpr std::string_view kRetryAfter = "x-retry-after";
inline constexpr std::string_view kPark = "x-park";

// What the broker adds.
inline constexpr std::string_view kLastError = "x-last-error";
inline constexpr std::string_view kDeliveryCount = "x-delivery-count";
inline constexpr std::string_view kDeath = "x-death";
inline constexpr std::string_view kFirstDeathQueue = "x-first-death-queue";
inline constexpr std::string_view kLastDeathQueue = "x-last-death-queue";

// What Spring writes on a failed message that it publishes to an error queue.
inline constexpr std::string_view kOriginalExchange = "x-original-exchange";
inline constexpr std::string_view kOriginalRoutingKey = "x-original-routingKey";

// What `waybill migrate` writes in place of a `user_id` that it may not use.
inline constexpr std::string_view kOriginalUserId = "x-original-user-id";

// What the library writes on the copy that it makes to retry or park a message.
inline constexpr std::string_view kFailures = "x-waybill-failures";
inline constexpr std::string_view kFirstExchange = "x-waybill-exchange";
inline constexpr std::string_view kFirstRoutingKey = "x-waybill-routing-key";

}  // namespace header

/// The arguments of a queue or exchange that Waybill's own clients set or read.
namespace argument {

inline constexpr std::string_view kQueueType = "x-queue-type";
inline constexpr std::string_view kMaxPriority = "x-max-priority";
inline constexpr std::string_view kOverflow = "x-overflow";
inline constexpr std::string_view kMessageTtl = "x-message-ttl";
inline constexpr std::string_view kDeadLetterExchange = "x-dead-letter-exchange";
inline constexpr std::string_view kDeadLetterRoutingKey = "x-dead-letter-routing-key";
inline constexpr std::string_view kDeadLetterStrategy = "x-dead-letter-strategy";
inline constexpr std::string_view kDeliveryLimit = "x-delivery-limit";
inline constexpr std::string_view kRetrySchedule = "x-retry-schedule";
inline constexpr std::string_view kDelayedRetryMin = "x-delayed-retry-min";
inline constexpr std::string_view kDelayedRetryType = "x-delayed-retry-type";
inline constexpr std::string_view kGroupBy = "x-group-by";
inline constexpr std::string_view kGroupConcurrency = "x-group-concurrency";
inline constexpr std::string_view kGroupOnPark = "x-group-on-park";
inline constexpr std::string_view kGroupRate = "x-group-rate";
inline constexpr std::string_view kDeliveryRate = "x-delivery-rate";
inline constexpr std::string_view kDeliveryBurst = "x-delivery-burst";
inline constexpr std::string_view kMaxInFlight = "x-max-in-flight";
inline constexpr std::string_view kBreakerFailures = "x-breaker-failures";
inline constexpr std::string_view kBreakerWait = "x-breaker-wait";
inline constexpr std::string_view kDedupWindow = "x-dedup-window";
inline constexpr std::string_view kDelayedType = "x-delayed-type";

}  // namespace argument

}  // namespace waybill::amqp
