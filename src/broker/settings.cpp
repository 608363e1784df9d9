#include "broker/settings.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "access/pattern.h"
#include "base/units.h"
#include "wire/amqp091/names.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

using amqp::Value;
using std::chrono::milliseconds;

constexpr std::int64_t kLongestMs = duration_cast<milliseconds>(kLongestDelay).count();

template <typename T>
bool read_integer(const Value& value, std::int64_t least, std::int64_t most, T& into) {
  const auto number = value.as_integer();
  if (!number || *number < least || *number > most) return false;
  into = static_cast<T>(*number);
  return true;
}

bool read_count(const Value& value, std::uint64_t& into) {
  return read_integer(value, 0, std::numeric_limits<std::int64_t>::max(), into);
}

bool read_count(const Value& value, std::int64_t least, std::optional<std::uint64_t>& into) {
  return read_integer(value, least, std::numeric_limits<std::int64_t>::max(), into.emplace());
}

template <typename T>
bool read_parsed(const Value& value, std::optional<T>& into) {
  into = T::parse(value.as_string().value_or(""));
  return into.has_value();
}

bool read_ms(const Value& value, std::int64_t least, std::optional<Duration>& into) {
  milliseconds span{};
  if (!read_integer(value, least, kLongestMs, span)) return false;
  into = span;
  return true;
}

/// RabbitMQ's own arguments take only an integer.
bool read_lifetime(const Value& value, std::int64_t least, std::optional<Duration>& into) {
  return read_ms(value, least, into) && *into <= kLongestLifetime;
}

std::optional<Duration> span_in(std::string_view text) {
  const auto span = parse_duration(text);
  return span && span->count() <= kLongestMs ? std::optional<Duration>(*span) : std::nullopt;
}

bool read_span(const Value& value, std::int64_t least, std::optional<Duration>& into) {
  const auto text = value.as_string();
  if (!text) return read_ms(value, least, into);
  into = span_in(*text);
  return into >= milliseconds(least);
}

bool read_schedule(const Value& value, std::vector<Duration>& into) {
  std::optional<Duration> wait;
  into.clear();
  if (read_ms(value, 0, wait)) into.push_back(*wait);
  const auto text = value.as_string();
  for (std::size_t start = 0; text && start <= text->size();) {
    const auto end = std::min(text->find(',', start), text->size());
    auto part = text->substr(start, end - start);
    while (part.starts_with(' ')) part.remove_prefix(1);
    while (part.ends_with(' ')) part.remove_suffix(1);
    wait = span_in(part);
    if (!wait) return false;
    into.push_back(*wait);
    start = end + 1;
  }
  return !into.empty();
}

template <typename T>
bool read_number(const Value& value, double least, double most, T& into) {
  const auto number = value.as_double();
  if (!number || !(*number >= least && *number <= most)) return false;
  into = *number;
  return true;
}

bool read_flag(const Value& value, bool& into) {
  into = value.as_flag() == true;
  return value.as_flag().has_value();
}

bool read_name(const Value& value, std::optional<std::string>& into) {
  into = value.as_string();
  return into && into->size() <= amqp::kShortStringMax;
}

/// The words are in the order of the values of `T`.
template <typename T>
bool read_word(const Value& value, std::initializer_list<std::string_view> words, T& into) {
  const auto* found = std::ranges::find(words, value.as_string());
  if (found != words.end()) into = static_cast<T>(found - words.begin());
  return found != words.end();
}

bool is_one_of(const Value& value, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, value.as_string()) != words.end();
}

/// Old RabbitMQ releases left the type "undefined" in their definitions.
bool read_type(const Value& value, Settings& into) {
  into.quorum = value.raw == "quorum";
  into.stream = value.raw == "stream";
  return is_one_of(value, {"classic", "quorum", "stream", "undefined"});
}

enum Use : std::uint8_t {
  kQueues = 1,
  kExchanges = 2,
  kPolicies = 4,
  kUncompared = 8,  ///< A later declare may give another value, which is then ignored.
  kLowerWins = 16,
  kArgumentWins = 32,  ///< As on RabbitMQ. Without it or `kLowerWins`, an operator policy wins.
};
constexpr int kQueueKey = kQueues | kPolicies;
constexpr int kQueueLimit = kQueueKey | kLowerWins;
constexpr int kRabbitMqKey = kQueueKey | kArgumentWins;

struct Rule {
  std::string_view argument;
  int use;
  std::string_view expected;
  bool (*read)(const Value&, Settings&);

  [[nodiscard]] std::string_view policy_key() const {
    return argument.substr(argument.starts_with("x-") ? 2 : 0);
  }
  [[nodiscard]] bool serves(Kind kind) const {
    return (use & (kind == Kind::queue ? kQueues : kExchanges)) != 0;
  }
  [[nodiscard]] bool is_own() const { return (use & (kLowerWins | kArgumentWins)) == 0; }
};

constexpr std::string_view kSpan = kDurationForm;
constexpr std::string_view kPositiveSpan =
    "milliseconds or a duration such as \"10s\", above 0 and up to 3652 days";
constexpr std::string_view kCount = "an integer, 0 or more";
constexpr std::string_view kPositiveCount = "an integer, 1 or more";
constexpr std::string_view kRate =
    "a rate such as \"100/s\", \"5000/m\" or \"3/10s\", of a whole number from 1 to 1000000000";
constexpr std::string_view kFlag = "true or false";
constexpr std::string_view kName = "a string of at most 255 bytes";

constexpr std::string_view kOnReject = "x-on-reject";

// clang-format off
constexpr std::array kRules = {
  Rule{"x-queue-type", kQueues, "classic, quorum or stream",
       [](auto& v, auto& s) { return read_type(v, s); }},
  Rule{"x-max-priority", kQueues, "an integer from 0 to 255",
       [](auto& v, auto& s) { return read_integer(v, 0, 255, s.max_priority); }},
  Rule{"x-single-active-consumer", kQueues, kFlag,
       [](auto& v, auto& s) { return read_flag(v, s.single_active_consumer); }},
  Rule{"x-expires", kQueueLimit, "an integer of milliseconds, from 1 up to 3650 days",
       [](auto& v, auto& s) { return read_lifetime(v, 1, s.expires); }},
  Rule{"x-message-ttl", kQueueLimit, "an integer of milliseconds, from 0 up to 3650 days",
       [](auto& v, auto& s) { return read_lifetime(v, 0, s.message_ttl); }},
  Rule{"x-max-length", kQueueLimit, kCount,
       [](auto& v, auto& s) { return read_count(v, s.max_length); }},
  Rule{"x-max-length-bytes", kQueueLimit, kCount,
       [](auto& v, auto& s) { return read_count(v, s.max_bytes); }},
  Rule{"x-overflow", kRabbitMqKey, "drop-head, reject-publish or reject-publish-dlx",
       [](auto& v, auto& s) {
         return read_word(v, {"drop-head", "reject-publish", "reject-publish-dlx"}, s.overflow);
       }},
  Rule{"x-dead-letter-exchange", kRabbitMqKey, kName,
       [](auto& v, auto& s) { return read_name(v, s.dead_letter_exchange); }},
  Rule{"x-dead-letter-routing-key", kRabbitMqKey, kName,
       [](auto& v, auto& s) { return read_name(v, s.dead_letter_key); }},
  // Dead-lettering is always atomic, which is more than either strategy asks.
  Rule{"x-dead-letter-strategy", kRabbitMqKey, "at-most-once or at-least-once",
       [](auto& v, auto&) { return is_one_of(v, {"at-most-once", "at-least-once"}); }},
  // These four concern RabbitMQ's storage. They are checked as it checks them, and do nothing.
  Rule{"x-queue-mode", kQueues, "default or lazy",
       [](auto& v, auto&) { return is_one_of(v, {"default", "lazy"}); }},
  Rule{"x-queue-version", kQueues, "1 or 2",
       [](auto& v, auto&) { return v.as_integer() == 1 || v.as_integer() == 2; }},
  Rule{"x-queue-leader-locator", kQueues, "client-local or balanced",
       [](auto& v, auto&) {
         return is_one_of(v, {"client-local", "balanced", "random", "least-leaders", "min-masters"});
       }},
  Rule{"x-quorum-initial-group-size", kQueues, kPositiveCount,
       [](auto& v, auto&) { return v.as_integer() >= 1; }},
  Rule{"x-max-age", kRabbitMqKey, "an age such as \"7D\": a number above 0 and one of Y, M, D, h, m or s",
       [](auto& v, auto& s) { return (s.max_age = parse_age(v.as_string().value_or(""))).has_value(); }},
  // These three tune RabbitMQ's streams. They too are checked, and do nothing.
  Rule{"x-initial-cluster-size", kQueues, kPositiveCount,
       [](auto& v, auto&) { return v.as_integer() >= 1; }},
  Rule{"x-stream-max-segment-size-bytes", kQueues, "an integer from 0 to 3000000000",
       [](auto& v, auto&) { return v.as_integer() >= 0 && v.as_integer() <= 3'000'000'000; }},
  Rule{"x-stream-filter-size-bytes", kQueues | kUncompared, "an integer from 16 to 255",
       [](auto& v, auto&) { return v.as_integer() >= 16 && v.as_integer() <= 255; }},
  Rule{"x-retry-schedule", kQueueKey,
       "waits such as \"500ms,10s,1m,2h\", in the units ms, s, m, h or d, each up to 3652 days",
       [](auto& v, auto& s) { return read_schedule(v, s.retry.schedule); }},
  Rule{"x-delayed-retry-min", kQueueKey, kSpan,
       [](auto& v, auto& s) { return read_span(v, 0, s.retry.min); }},
  Rule{"x-delayed-retry-max", kQueueKey, kSpan,
       [](auto& v, auto& s) { return read_span(v, 0, s.retry.max); }},
  Rule{"x-delayed-retry-multiplier", kQueueKey, "a number from 1 to 1000000",
       [](auto& v, auto& s) { return read_number(v, 1, 1e6, s.retry.multiplier); }},
  Rule{"x-delayed-retry-type", kQueueKey, "all, failed, returned or disabled",
       [](auto& v, auto& s) {
         return read_word(v, {"all", "failed", "returned", "disabled"}, s.retry.type);
       }},
  Rule{"x-retry-jitter", kQueueKey, "a percentage from 0 to 1000",
       [](auto& v, auto& s) { return read_number(v, 0, 1000, s.retry.jitter_percent); }},
  Rule{"x-delivery-limit", kQueueLimit, "an integer: 0 or more, or -1 for no limit",
       [](auto& v, auto& s) { return (s.retry.limit = v.as_integer()).has_value(); }},
  Rule{kOnReject, kQueueKey, "drop, park or retry",
       [](auto& v, auto& s) { return read_word(v, {"drop", "park", "retry"}, s.retry.on_reject); }},
  Rule{"x-nack-counts", kQueueKey, kFlag,
       [](auto& v, auto& s) { return read_flag(v, s.retry.nack_counts); }},
  Rule{"x-consumer-timeout", kRabbitMqKey | kUncompared, kPositiveSpan,
       [](auto& v, auto& s) { return read_span(v, 1, s.consumer_timeout); }},
  Rule{"x-parked-ttl", kQueueKey | kExchanges, kSpan,
       [](auto& v, auto& s) { return read_span(v, 0, s.parked_ttl); }},
  Rule{"x-track", kQueueKey | kExchanges, kPositiveSpan,
       [](auto& v, auto& s) { return read_span(v, 1, s.track); }},
  Rule{"x-dedup-window", kQueueKey, kSpan,
       [](auto& v, auto& s) { return read_span(v, 0, s.dedupe_window); }},
  Rule{"x-message-deduplication", kQueueKey, kFlag,
       [](auto& v, auto& s) { return read_flag(v, s.plugin_dedupe); }},
  Rule{"x-cache-ttl", kQueueKey, kSpan,
       [](auto& v, auto& s) { return read_span(v, 0, s.cache_ttl); }},
  Rule{"x-deduplication-header", kQueueKey, kName,
       [](auto& v, auto& s) { return read_name(v, s.dedupe_header); }},
  Rule{"x-group-by", kQueueKey, "routing_key, correlation_id, app_id, type or header:NAME",
       [](auto& v, auto& s) { return read_parsed(v, s.groups.by); }},
  Rule{"x-group-concurrency", kQueueKey, "an integer: 1 or more, or 0 for no limit",
       [](auto& v, auto& s) { return read_count(v, 0, s.groups.given_concurrency); }},
  Rule{"x-group-on-park", kQueueKey, "hold or continue",
       [](auto& v, auto& s) { return read_word(v, {"hold", "continue"}, s.groups.on_park.emplace()); }},
  Rule{"x-group-rate", kQueueKey, kRate,
       [](auto& v, auto& s) { return read_parsed(v, s.groups.rate); }},
  Rule{"x-delivery-rate", kQueueKey, kRate,
       [](auto& v, auto& s) { return read_parsed(v, s.pace.rate); }},
  Rule{"x-delivery-burst", kQueueKey, kPositiveCount,
       [](auto& v, auto& s) { return read_count(v, 1, s.pace.burst); }},
  Rule{"x-max-in-flight", kQueueKey, kPositiveCount,
       [](auto& v, auto& s) { return read_count(v, 1, s.pace.in_flight_max); }},
  Rule{"x-breaker-failures", kQueueKey, "an integer: 1 or more, or 0 for no breaker",
       [](auto& v, auto& s) { return read_count(v, s.pace.breaker_failures); }},
  Rule{"x-breaker-wait", kQueueKey, kPositiveSpan,
       [](auto& v, auto& s) { return read_span(v, 1, s.pace.breaker_wait); }},
  Rule{"alternate-exchange", kExchanges | kPolicies | kArgumentWins, kName,
       [](auto& v, auto& s) { return read_name(v, s.alternate_exchange); }},
};

/// A policy may have one of them. No argument stands for them.
constexpr std::array<std::string_view, 3> kFederationKeys = {
  amqp::federation::kUpstreamKey, amqp::federation::kSetKey, amqp::federation::kPatternKey};

/// RabbitMQ's keys that concern its own storage and replication.
constexpr std::array<std::string_view, 16> kIdlePolicyKeys = {
  "ha-mode", "ha-params",
  "ha-promote-on-failure", "ha-promote-on-shutdown", "ha-sync-batch-size", "ha-sync-mode",
  "initial-cluster-size", "max-in-memory-bytes", "max-in-memory-length",
  "queue-leader-locator", "queue-master-locator", "queue-mode", "queue-version",
  "stream-filter-size-bytes", "stream-max-segment-size-bytes", "target-group-size"};

/// What RabbitMQ allows in an operator policy, beside the limits.
constexpr std::array<std::string_view, 5> kOperatorKeys = {
  "max-in-memory-bytes", "max-in-memory-length", "overflow", "queue-version", "target-group-size"};

/// The keys that RabbitMQ allows only for other types of queue, but for the two that work on every
/// queue here: delivery-limit and dead-letter-strategy.
constexpr std::array<std::string_view, 4> kStreamKeys = {
  "initial-cluster-size", "max-age", "stream-filter-size-bytes", "stream-max-segment-size-bytes"};
constexpr std::array<std::string_view, 3> kQuorumKeys = {
  "max-in-memory-bytes", "max-in-memory-length", "target-group-size"};
constexpr std::array<std::string_view, 7> kClassicKeys = {
  "ha-mode", "ha-params", "ha-promote-on-failure", "ha-promote-on-shutdown", "ha-sync-mode",
  "queue-master-locator", "queue-mode"};
/// What works on a stream as on any queue. It refuses the other arguments that are known here.
constexpr std::array<std::string_view, 10> kKeysSharedWithStreams = {
  "cache-ttl", "consumer-timeout", "dedup-window", "deduplication-header", "max-length-bytes",
  "message-deduplication", "parked-ttl", "queue-leader-locator", "queue-type", "track"};
// clang-format on

const Rule* policy_rule(std::string_view key) {
  const auto* rule = std::ranges::find(kRules, key, &Rule::policy_key);
  return rule != kRules.end() && (rule->use & kPolicies) != 0 ? rule : nullptr;
}

bool is_among(std::string_view key, const auto& keys) {
  return std::ranges::find(keys, key) != keys.end();
}

/// `key` is a policy's, or an argument without its "x-".
bool is_unfit_for_streams(std::string_view key) {
  if (is_among(key, kQuorumKeys) || is_among(key, kClassicKeys)) return true;
  const auto* rule = std::ranges::find(kRules, key, &Rule::policy_key);
  return rule != kRules.end() && rule->serves(Kind::queue) && !is_among(key, kStreamKeys) &&
         !is_among(key, kKeysSharedWithStreams);
}

/// A negative limit is none, and so the highest.
bool is_lower_limit(const Value& one, const Value& other) {
  const auto height = [](const Value& limit) {
    return static_cast<std::uint64_t>(limit.as_integer().value_or(-1));
  };
  return height(one) < height(other);
}

/// `strong` if it is there, but of two limits the lower.
std::optional<Value> winner_of(const Rule& rule, const std::optional<Value>& strong,
                               const std::optional<Value>& weak) {
  if (!strong || !weak) return strong ? strong : weak;
  return (rule.use & kLowerWins) != 0 && is_lower_limit(*weak, *strong) ? weak : strong;
}

std::optional<Value> value_in_force(const Rule& rule, amqp::Table arguments, amqp::Table policy,
                                    amqp::Table operator_policy) {
  const auto argued = argument_in(arguments, rule.argument);
  if ((rule.use & kPolicies) == 0) return argued;
  const auto imposed = operator_policy.find(rule.policy_key());
  if (imposed && rule.is_own()) return imposed;
  return winner_of(rule, argued, winner_of(rule, imposed, policy.find(rule.policy_key())));
}

std::optional<BadSetting> check_value(const Rule& rule, std::string_view name, const Value& value,
                                      Settings& into) {
  if (rule.read(value, into)) return std::nullopt;
  return BadSetting{std::string(name), fmt::format("expected {}", rule.expected)};
}

std::optional<BadSetting> check_together(const Settings& settings, std::string_view prefix) {
  const RetryRule& retry = settings.retry;
  if (!retry.min || !retry.max || retry.min <= retry.max) return std::nullopt;
  return BadSetting{fmt::format("{}delayed-retry-max", prefix),
                    fmt::format("expected at least {}delayed-retry-min", prefix)};
}

std::optional<BadSetting> check_federation(const amqp::Field& field, Settings& into) {
  const std::string name(field.name);
  if (std::exchange(into.federated, true)) {
    return BadSetting{name, "a policy can have only one of federation's keys"};
  }
  if (!field.value.as_string()) return BadSetting{name, "expected a string"};
  if (name != amqp::federation::kPatternKey) return std::nullopt;
  const auto pattern = access::Pattern::compile(field.value.raw);
  return pattern ? std::nullopt : std::optional(BadSetting{name, pattern.error()});
}

std::string shown(const Value& value) {
  if (const auto flag = value.as_bool()) return *flag ? "true" : "false";
  if (const auto number = value.as_integer()) return std::to_string(*number);
  if (const auto number = value.as_double()) return fmt::format("{}", *number);
  return std::string(value.raw);
}

Value type_or_classic(const std::optional<Value>& type) {
  return {amqp::FieldType::string, type && type->raw != "undefined" ? type->raw : "classic"};
}

std::string described(const std::optional<Value>& value, const std::optional<Value>& other) {
  if (!value) return "none";
  if (other && (other->type == value->type || (other->as_integer() && value->as_integer()))) {
    return fmt::format("'{}'", shown(*value));
  }
  return fmt::format("the value '{}' of type '{}'", shown(*value), name_of(value->type));
}

}  // namespace

std::optional<Value> argument_in(amqp::Table arguments, std::string_view name) {
  const auto value = arguments.find(name);
  return value && value->type != amqp::FieldType::none ? value : std::nullopt;
}

std::optional<Duration> parse_age(std::string_view text) {
  using std::chrono::days;
  constexpr std::string_view kUnits = "YMDhms";
  constexpr std::array<Duration, kUnits.size()> kSpans = {days(365),
                                                          days(30),
                                                          days(1),
                                                          std::chrono::hours(1),
                                                          std::chrono::minutes(1),
                                                          std::chrono::seconds(1)};
  // Anything longer means for ever as well, and must not overflow a time.
  constexpr Duration kLongestAge = days(365 * 10'000);
  std::int64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc{} || count < 1 || text.end() - end != 1) return std::nullopt;
  const std::size_t unit = kUnits.find(*end);
  if (unit == std::string_view::npos) return std::nullopt;
  return std::min(count, kLongestAge / kSpans[unit]) * kSpans[unit];
}

std::optional<std::string_view> find_foreign_argument(amqp::Table arguments, bool stream) {
  for (const amqp::Field field : arguments) {
    if (!field.name.starts_with("x-") || field.value.type == amqp::FieldType::none) continue;
    const std::string_view key = field.name.substr(2);
    // RabbitMQ lets any queue have the last one.
    const bool is_for_streams = is_among(key, kStreamKeys) && key != "stream-filter-size-bytes";
    if (stream ? is_unfit_for_streams(key) : is_for_streams) return field.name;
  }
  return std::nullopt;
}

Settings resolve_settings(Kind kind, amqp::Table arguments, amqp::Table policy,
                          amqp::Table operator_policy) {
  Settings settings;
  bool says_on_reject = false;
  for (const Rule& rule : kRules) {
    if (!rule.serves(kind)) continue;
    const auto value = value_in_force(rule, arguments, policy, operator_policy);
    if (value && rule.read(*value, settings)) says_on_reject |= rule.argument == kOnReject;
  }
  for (const amqp::Field field : policy) {
    settings.federated |= is_among(field.name, kFederationKeys) && !settings.stream;
  }
  // Whoever asks for retries means to keep the message, and Spring rejects without being asked to.
  if (!says_on_reject && settings.retry.has_wait()) settings.retry.on_reject = OnReject::park;
  settings.retry.quorum = settings.quorum;
  // A maximum from one source must not cut short a minimum from the other.
  if (settings.retry.max) settings.retry.max = std::max(settings.retry.max, settings.retry.min);
  return settings;
}

std::string merge_policies(amqp::Table policy, amqp::Table operator_policy) {
  amqp::TableBuilder merged;
  for (const amqp::Field field : policy) {
    if (!operator_policy.find(field.name)) merged.add(field);
  }
  for (amqp::Field field : operator_policy) {
    if (const Rule* rule = policy_rule(field.name)) {
      field.value = *winner_of(*rule, field.value, policy.find(field.name));
    }
    merged.add(field);
  }
  return std::string(merged.view().raw());
}

std::vector<GivenSetting> explain_settings(
    Kind kind, amqp::Table arguments, amqp::Table policy, amqp::Table operator_policy,
    const std::function<bool(std::string_view argument)>& is_ignored) {
  using enum GivenSetting::Effect;
  using Source = GivenSetting::Source;
  const auto idle = find_idle_setting(resolve_settings(kind, arguments, policy, operator_policy));
  std::vector<GivenSetting> given;
  const auto add = [&](const amqp::Field& field, Source source, const Rule* rule, bool works) {
    GivenSetting& setting =
        given.emplace_back(GivenSetting{field.name, field.value, source, works ? in_force : none});
    if (rule == nullptr || !rule->serves(kind)) return;
    setting.key = rule->policy_key();
    const auto winner = value_in_force(*rule, arguments, policy, operator_policy);
    if (!winner || winner->raw.data() != field.value.raw.data()) {
      setting.effect = overruled;
    } else if (idle && idle->name == rule->argument) {
      setting.effect = none;
    }
  };
  for (const amqp::Field field : arguments) {
    const auto* rule = std::ranges::find(kRules, field.name, &Rule::argument);
    add(field, Source::argument, rule != kRules.end() ? rule : nullptr, !is_ignored(field.name));
  }
  for (const auto& [table, source] :
       {std::pair(policy, Source::policy), std::pair(operator_policy, Source::operator_policy)}) {
    for (const amqp::Field field : table) {
      const Rule* rule = policy_rule(field.name);
      add(field, source, rule,
          rule != nullptr ? rule->serves(kind) : is_among(field.name, kFederationKeys));
    }
  }
  return given;
}

std::optional<IdleSetting> find_idle_setting(const Settings& settings) {
  const GroupRule& groups = settings.groups;
  const PaceRule& pace = settings.pace;
  if (!groups.by && groups.given_concurrency) return {{"x-group-concurrency", "x-group-by"}};
  if (!groups.by && groups.on_park) return {{"x-group-on-park", "x-group-by"}};
  if (!groups.by && groups.rate) return {{"x-group-rate", "x-group-by"}};
  if (!pace.rate && pace.burst) return {{"x-delivery-burst", "x-delivery-rate"}};
  if (pace.breaker_failures == 0 && pace.breaker_wait)
    return {{"x-breaker-wait", "x-breaker-failures"}};
  const RetryRule& retry = settings.retry;
  if (retry.max && !retry.min) return {{"x-delayed-retry-max", "x-delayed-retry-min"}};
  if (retry.multiplier && !retry.min)
    return {{"x-delayed-retry-multiplier", "x-delayed-retry-min"}};
  if (retry.jitter_percent > 0 && !retry.has_wait()) return {{"x-retry-jitter", "a retry wait"}};
  if (retry.type != RetryRule::Type::all && retry.type != RetryRule::Type::disabled &&
      !retry.has_wait()) {
    return {{"x-delayed-retry-type", "a retry wait"}};
  }
  if (settings.cache_ttl && !settings.plugin_dedupe)
    return {{"x-cache-ttl", "x-message-deduplication"}};
  if (settings.dedupe_header && !settings.dedupes())
    return {{"x-deduplication-header", "x-dedup-window"}};
  if (settings.dead_letter_key && !settings.dead_letter_exchange) {
    return {{"x-dead-letter-routing-key", "x-dead-letter-exchange"}};
  }
  if (settings.overflow != Overflow::drop_head && !settings.limited()) {
    return {{"x-overflow", "x-max-length or x-max-length-bytes"}};
  }
  return std::nullopt;
}

std::optional<Duration> duration_in(const amqp::Value& value) {
  std::optional<Duration> span;
  return read_span(value, 0, span) ? span : std::nullopt;
}

std::optional<BadSetting> check_arguments(Kind kind, amqp::Table arguments) {
  Settings settings;
  for (const Rule& rule : kRules) {
    const auto value = argument_in(arguments, rule.argument);
    if (!value || !rule.serves(kind)) continue;
    if (auto bad = check_value(rule, rule.argument, *value, settings)) return bad;
  }
  if (settings.dead_letter_key && !settings.dead_letter_exchange) {
    return BadSetting{"x-dead-letter-routing-key", "routing_key_but_no_dlx_defined"};
  }
  if (settings.quorum && argument_in(arguments, "x-max-priority")) {
    return BadSetting{"x-max-priority", "a quorum queue has two priorities, and takes no maximum"};
  }
  return check_together(settings, "x-");
}

std::optional<BadSetting> check_policy(amqp::Table definition) {
  Settings settings;
  for (const amqp::Field field : definition) {
    if (const Rule* rule = policy_rule(field.name)) {
      if (auto bad = check_value(*rule, field.name, field.value, settings)) return bad;
    } else if (is_among(field.name, kFederationKeys)) {
      if (auto bad = check_federation(field, settings)) return bad;
    } else if (std::ranges::find(kIdlePolicyKeys, field.name) == kIdlePolicyKeys.end()) {
      return BadSetting{std::string(field.name), "not a recognised policy setting"};
    }
  }
  return check_together(settings, "");
}

bool is_only_for(Kind kind, std::string_view policy_key) {
  const Rule* rule = policy_rule(policy_key);
  return rule != nullptr && !rule->serves(kind == Kind::queue ? Kind::exchange : Kind::queue);
}

bool is_ignored_argument(Kind kind, std::string_view name) {
  const auto* rule = std::ranges::find(kRules, name, &Rule::argument);
  if (rule != kRules.end()) return !rule->serves(kind);
  // Federation marks its own queues with the first. The others are tuning hints.
  const bool is_hint = name == amqp::federation::kPurpose || name.starts_with("x-ha-") ||
                       name.ends_with("-locator") || name.ends_with("-group-size") ||
                       name.starts_with("x-max-in-memory-");
  return !is_hint;
}

bool is_operator_key(std::string_view key) {
  const Rule* rule = policy_rule(key);
  return (rule != nullptr && (rule->use & kArgumentWins) == 0) ||
         std::ranges::find(kOperatorKeys, key) != kOperatorKeys.end();
}

bool policy_key_has_effect(std::string_view key) {
  return policy_rule(key) != nullptr || is_among(key, kFederationKeys);
}

bool is_for_other_queues(std::string_view policy_key, const Settings& queue) {
  if (queue.stream) return is_unfit_for_streams(policy_key);
  return is_among(policy_key, kStreamKeys) ||
         (queue.quorum ? is_among(policy_key, kClassicKeys) : is_among(policy_key, kQuorumKeys));
}

std::optional<BadSetting> find_difference(Kind kind, amqp::Table received, amqp::Table current) {
  for (const Rule& rule : kRules) {
    if (!rule.serves(kind) || (rule.use & kUncompared) != 0) continue;
    auto given = argument_in(received, rule.argument);
    auto kept = argument_in(current, rule.argument);
    if (rule.argument == "x-queue-type") {
      given = type_or_classic(given);
      kept = type_or_classic(kept);
    }
    if (given && kept ? shown(*given) == shown(*kept) : !given && !kept) continue;
    return BadSetting{std::string(rule.argument),
                      fmt::format("received {} but current is {}", described(given, kept),
                                  described(kept, given))};
  }
  return std::nullopt;
}

}  // namespace waybill::broker
