#include "broker/groups/key_rates.h"

#include <bit>
#include <cmath>

#include "broker/broker.h"

namespace waybill::broker {
namespace {

/// What a key has used of its rate, by the wall clock.
struct RateUse {
  double due = 0;
  double interval = 0;  ///< Of the rate at that time.
};

std::int64_t whole_ticks(double micros) { return static_cast<std::int64_t>(std::ceil(micros)); }

}  // namespace

KeyRates::KeyRates(Queue& queue, store::ListId resting)
    : queue_(queue), resting_(queue.store().list(resting)) {}

store::KeyHash KeyRates::hash_of(GroupKey key) const {
  return hash_key(queue_.id(), KeySpace::group_rates, store::bytes_of(key));
}

KeyRates::Answer KeyRates::ask(GroupKey key) {
  const Broker& broker = queue_.broker();
  const auto [found, deferred] = queue_.store().keys().find_timed(hash_of(key), IfCold::defer);
  if (deferred) return Answer::deferred;
  const RateLimit limit(*queue_.settings().groups.rate);
  const auto use = found ? std::bit_cast<RateUse>(found->value) : RateUse{};
  const double early = limit.allowed_from(use.due) - static_cast<double>(ticks(broker.now()));
  // Neither another rate nor a clock that is set back may hold a key up for long.
  const bool counts = use.interval == limit.interval() && early <= limit.interval() + 1;
  due_ = counts ? use.due : 0;
  if (!counts || early <= 0) return Answer::go;
  const store::Copy copy{&resting_, broker.uptime().count() + whole_ticks(early), key};
  (void)queue_.store().add({&copy, 1}, false, 0, {});
  return Answer::rest;
}

void KeyRates::count(GroupKey key) {
  const RateLimit limit(*queue_.settings().groups.rate);
  const RateUse use{limit.after(due_, static_cast<double>(ticks(queue_.broker().now()))),
                    limit.interval()};
  queue_.store().keys().add({hash_of(key), time_of(whole_ticks(limit.kept_until(use.due))),
                             std::bit_cast<std::array<std::uint64_t, 2>>(use), queue_.key_owner()},
                            queue_.stored() && !queue_.store().is_overwhelmed());
}

store::LookUp<GroupKey> KeyRates::next_rested() {
  if (resting_.waiting().count == 0) return {};
  const Row* first = resting_.front();
  if (first == nullptr) return {.deferred = true};
  Broker& broker = queue_.broker();
  if (const Duration wait = Duration(first->rank) - broker.uptime(); wait > Duration{}) {
    broker.scheduler().wake_by(queue_.dispatcher(), broker.now() + wait);
    return {};
  }
  queue_.store().remove(resting_, *first, store::Standing::waiting);
  return {first->stamp};
}

void KeyRates::clear() { queue_.store().purge(resting_); }

void KeyRates::close() { queue_.store().close(resting_); }

}  // namespace waybill::broker
