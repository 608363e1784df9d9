#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "admin/rates.h"
#include "broker/history/oldest_ready.h"
#include "broker/vhost.h"

namespace waybill::admin {

/// What a queue or exchange holds at one moment, or the sum over several.
struct Backlog {
  std::uint64_t messages = 0;  ///< Ready or unacknowledged.
  std::uint64_t ready = 0;
  std::uint64_t unacked = 0;
  std::uint64_t scheduled = 0;
  std::uint64_t parked = 0;
  std::uint64_t bytes = 0;  ///< Of the bodies of `messages`.
  std::uint64_t ready_bytes = 0;
  std::uint64_t unacked_bytes = 0;
  std::uint64_t consumers = 0;
  std::uint64_t groups_held = 0;
  std::uint64_t paused = 0;  ///< These two count queues.
  std::uint64_t tripped = 0;

  void add(const broker::Holder& holder);
};

struct BacklogMember {
  std::string_view name;  ///< In the API. A metric is this after "waybill_".
  std::uint64_t Backlog::* count;
  std::string_view help;
  bool is_only_metric = false;
};

inline constexpr std::array<BacklogMember, 12> kBacklogMembers{{
    {"messages", &Backlog::messages, "Messages that are ready or unacknowledged"},
    {"messages_ready", &Backlog::ready, "Messages ready for delivery"},
    {"messages_unacknowledged", &Backlog::unacked, "Messages delivered and not yet settled"},
    {"messages_scheduled", &Backlog::scheduled, "Messages held for a delay or a retry"},
    {"messages_parked", &Backlog::parked, "Parked messages"},
    {"message_bytes", &Backlog::bytes, "Body bytes that are ready or unacknowledged"},
    {"message_bytes_ready", &Backlog::ready_bytes, "Body bytes ready for delivery"},
    {"message_bytes_unacknowledged", &Backlog::unacked_bytes, "Body bytes not yet settled"},
    {"consumers", &Backlog::consumers, "Consumers"},
    {"groups_held", &Backlog::groups_held, "Keys that a parked message holds"},
    {"paused", &Backlog::paused, "Queues that are paused", true},
    {"tripped", &Backlog::tripped, "Queues whose breaker has tripped", true},
}};

[[nodiscard]] json::object to_json(const broker::RequeueLoop& loop);

/// A copy of a queue's or exchange's state, cheap to take, for another thread to describe.
struct Snapshot {
  explicit Snapshot(const broker::Holder& holder);

  [[nodiscard]] std::size_t bytes() const {
    return sizeof(*this) + vhost.size() + declaration.name.size() + declaration.arguments.size() +
           policy.size() + operator_policy.size() + policy_definition.size() +
           operator_definition.size();
  }

  broker::Kind kind;
  std::string vhost;
  broker::Declaration declaration;
  std::string policy;  ///< Empty if none applies.
  std::string operator_policy;
  std::string policy_definition;
  std::string operator_definition;
  Backlog backlog;
  Rated rated;
  broker::OldestReady oldest_ready;
  std::optional<std::int64_t> delivery_limit;
  bool counts_deliveries = false;
  bool delayed = false;
  broker::QueueState state{};
  WallTime paused_until;
  std::optional<broker::RequeueLoop> requeue_loop;
  std::optional<std::pair<std::int64_t, std::int64_t>> offsets;  ///< A stream's first and next.
};

}  // namespace waybill::admin
