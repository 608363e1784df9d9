#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/groups/group_rule.h"
#include "broker/queues/pace.h"
#include "broker/queues/retry.h"
#include "wire/amqp091/table.h"

namespace waybill::broker {

enum class Overflow : std::uint8_t { drop_head, reject_publish, reject_publish_dlx };

/// How a queue or exchange behaves, by its arguments and its policy.
struct Settings {
  static constexpr std::uint64_t kNoLimit = std::numeric_limits<std::uint64_t>::max();

  std::optional<Duration> message_ttl;
  std::optional<Duration> track;
  std::uint64_t max_length = kNoLimit;
  std::uint64_t max_bytes = kNoLimit;
  Overflow overflow = Overflow::drop_head;
  bool plugin_dedupe = false;
  bool federated = false;  ///< Its policy names upstreams.
  std::optional<Duration> dedupe_window;
  std::optional<Duration> cache_ttl;
  std::optional<std::string> dedupe_header;
  RetryRule retry;
  std::optional<Duration> expires;
  std::optional<Duration> parked_ttl;
  std::optional<Duration> max_age;
  std::optional<Duration> consumer_timeout;
  std::optional<std::string> dead_letter_exchange;
  std::optional<std::string> dead_letter_key;
  std::optional<std::string> alternate_exchange;
  GroupRule groups;
  PaceRule pace;

  // Only arguments set these, so they never change.
  bool quorum = false;
  bool stream = false;
  bool single_active_consumer = false;
  std::uint8_t max_priority = 0;

  bool operator==(const Settings&) const = default;

  /// A queue's `x-queue-type`.
  [[nodiscard]] std::string_view type() const {
    return stream ? "stream" : quorum ? "quorum" : "classic";
  }
  [[nodiscard]] bool limited() const { return (max_length & max_bytes) != kNoLimit; }
  [[nodiscard]] bool dedupes() const { return dedupe_window || plugin_dedupe; }

  /// Whether a key lasts while its message is in the queue, and not for a time.
  [[nodiscard]] bool dedupes_by_presence() const {
    return plugin_dedupe && !dedupe_window && !cache_ttl;
  }

  /// How long a key lasts otherwise.
  [[nodiscard]] Duration dedupe_span() const {
    return dedupe_window.value_or(cache_ttl.value_or(Duration::zero()));
  }
};

enum class Kind : std::uint8_t { queue, exchange };

constexpr std::string_view name_of(Kind kind) { return kind == Kind::queue ? "queue" : "exchange"; }

/// "queue 'a' in vhost '/'"
[[nodiscard]] inline std::string label_of(std::string_view vhost, Kind kind,
                                          std::string_view name) {
  return fmt::format("{} '{}' in vhost '{}'", name_of(kind), name, vhost);
}

struct BadSetting {
  std::string name;
  std::string problem;
};

/// An argument beats the policies, but of several limits the lowest wins, and for Waybill's own
/// keys the operator policy does. Requires that the tables have passed their checks.
[[nodiscard]] Settings resolve_settings(Kind kind, amqp::Table arguments, amqp::Table policy,
                                        amqp::Table operator_policy = {});

/// The two as one field table. The operator policy's value wins, but of two limits the lower.
[[nodiscard]] std::string merge_policies(amqp::Table policy, amqp::Table operator_policy);

/// A setting that does nothing while another is missing.
struct IdleSetting {
  std::string_view name;
  std::string_view needs;
};
[[nodiscard]] std::optional<IdleSetting> find_idle_setting(const Settings& settings);

/// One argument or policy key of a queue or exchange, and what comes of it.
struct GivenSetting {
  enum class Source : std::uint8_t { argument, policy, operator_policy };
  enum class Effect : std::uint8_t { in_force, overruled, none };

  std::string_view key;  ///< As in a policy. An unknown argument keeps its whole name.
  amqp::Value value;
  Source source{};
  Effect effect{};
};
/// The tables are as for `resolve_settings`, and must outlive the result.
[[nodiscard]] std::vector<GivenSetting> explain_settings(
    Kind kind, amqp::Table arguments, amqp::Table policy, amqp::Table operator_policy,
    const std::function<bool(std::string_view argument)>& is_ignored);

/// What `duration_in` takes, for an error's text.
inline constexpr std::string_view kDurationForm =
    "milliseconds or a duration such as \"10s\", up to 3652 days";
[[nodiscard]] std::optional<Duration> duration_in(const amqp::Value& value);

/// RabbitMQ's form for a stream's ages, such as "7D": a count above 0 and one of Y, M, D, h, m, s.
[[nodiscard]] std::optional<Duration> parse_age(std::string_view text);

/// Some clients send an unset argument as void.
[[nodiscard]] std::optional<amqp::Value> argument_in(amqp::Table arguments, std::string_view name);

/// The first argument that a stream refuses, or for another queue the first that is for streams.
[[nodiscard]] std::optional<std::string_view> find_foreign_argument(amqp::Table arguments,
                                                                    bool stream);

/// Arguments that Waybill does not know are allowed, and have no effect.
[[nodiscard]] std::optional<BadSetting> check_arguments(Kind kind, amqp::Table arguments);

[[nodiscard]] bool is_only_for(Kind kind, std::string_view policy_key);

/// Whether it is for the other kind, or unknown. An exchange's type may yet know it.
[[nodiscard]] bool is_ignored_argument(Kind kind, std::string_view name);

/// Refuses a key that neither Waybill nor RabbitMQ knows.
[[nodiscard]] std::optional<BadSetting> check_policy(amqp::Table definition);

/// Whether an operator policy may have a key that passes `check_policy`.
[[nodiscard]] bool is_operator_key(std::string_view key);

/// Whether a policy key does something here. Others, such as RabbitMQ's `ha-mode`, are only kept.
[[nodiscard]] bool policy_key_has_effect(std::string_view key);

/// Whether a policy key is meant for another type of queue, so that this one passes the policy
/// over.
[[nodiscard]] bool is_for_other_queues(std::string_view policy_key, const Settings& queue);

/// The first argument by which a declare differs from what exists, in RabbitMQ's words.
[[nodiscard]] std::optional<BadSetting> find_difference(Kind kind, amqp::Table received,
                                                        amqp::Table current);

}  // namespace waybill::broker
