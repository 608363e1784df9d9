#include "broker/queues/retry.h"

#include <algorithm>
#include <cmath>

namespace waybill::broker {

Return RetryRule::taken_as(Return how) const {
  if (on_reject != OnReject::retry || !is_without_requeue(how)) return how;
  return how == Return::nack_without_requeue ? Return::nack : Return::reject;
}

bool RetryRule::is_failure(Return how) const {
  // Without a wait, a clean close counts as it does on RabbitMQ's quorum queues.
  if (how == Return::closed) return counts() && !has_wait();
  return how != Return::untouched && (how != Return::nack || nack_counts);
}

Tries RetryRule::after(Tries tries, Return how, bool has_own_wait) const {
  if ((!counts() && !has_own_wait) || (!is_failure(how) && how != Return::nack)) return tries;
  if (tries.returns < Tries::kReturnsMax) ++tries.returns;
  if (!is_failure(how)) return tries;
  if (tries.attempts < UINT32_MAX) ++tries.attempts;
  if (how == Return::nack && tries.nacks < Tries::kNacksMax) ++tries.nacks;
  return tries;
}

std::optional<std::int64_t> RetryRule::effective_limit() const {
  constexpr std::int64_t kDefaultLimit = 20;
  std::int64_t allowed = quorum || min ? kDefaultLimit : -1;
  if (!schedule.empty()) allowed = std::ssize(schedule);
  allowed = limit.value_or(allowed);
  return allowed >= 0 ? std::optional(allowed) : std::nullopt;
}

bool RetryRule::is_spent(Tries tries) const {
  const auto allowed = effective_limit();
  return allowed && tries.attempts > *allowed;
}

bool RetryRule::waits(Return how) const {
  if (!has_wait()) return false;
  const bool failed = how == Return::reject || how == Return::lost;
  const bool returned = how == Return::nack;
  return (failed && (type == Type::all || type == Type::failed)) ||
         (returned && (type == Type::all || type == Type::returned));
}

Duration RetryRule::wait(Tries tries, double chance) const {
  const auto micros = [](Duration span) { return static_cast<double>(span.count()); };
  const std::size_t returns = std::max<std::size_t>(tries.returns, 1);
  double span = 0;
  if (!schedule.empty()) {
    span = micros(schedule[std::min(returns, schedule.size()) - 1]);
  } else if (multiplier) {
    const double growth = std::min(std::pow(*multiplier, returns - 1), micros(kLongestDelay));
    span = std::min(micros(*min) * growth, micros(max.value_or(kLongestDelay)));
  } else {
    span = std::min(micros(*min) * static_cast<double>(returns), micros(max.value_or(*min)));
  }
  span *= 1 + (chance * jitter_percent / 100);
  return Duration{static_cast<std::int64_t>(std::ceil(std::min(span, micros(kLongestDelay))))};
}

}  // namespace waybill::broker
