#include "broker/policies.h"

#include "broker/broker.h"
#include "broker/checks.h"
#include "broker/definitions.h"

namespace waybill::broker {
namespace {

/// Enough for a small vhost to have a change before the call returns.
constexpr Work kFirstPolicySlice = 200'000;

}  // namespace

void Policies::put(Policy policy) {
  auto& kept = all_[policy.tier][policy.name];
  if (kept && *kept == policy) return;
  kept = std::make_shared<const Policy>(std::move(policy));
  Definitions::save(vhost_, *kept);
  vhost_.broker().events().on_change(vhost_, *kept, true);
  spread();
}

bool Policies::remove(std::string_view name, Tier tier) {
  const auto found = all_[tier].find(name);
  if (found == all_[tier].end()) return false;
  vhost_.broker().events().on_change(vhost_, *found->second, false);
  Definitions::erase(vhost_, *all_[tier].extract(found).mapped());
  if (!vhost_.deleted()) spread();
  return true;
}

void Policies::spread() {
  // A walk that is under way is finished first, so that a stream of changes starves no queue.
  has_warned_ = false;
  walks_left_ = is_spreading() ? 2 : 1;
  if (is_scheduled()) return;
  const WorkMeter::Slice slice(vhost_.broker().meter(), kFirstPolicySlice);
  if (run() != Progress::done) vhost_.broker().scheduler().wake(*this, Scheduler::Size::lengthy);
}

Progress Policies::run() {
  Broker& broker = vhost_.broker();
  while (is_spreading() && !vhost_.deleted()) {
    Holder* holder = walk_.next(vhost_);
    if (holder == nullptr) {
      walk_ = HolderWalk();
      --walks_left_;
      if (std::exchange(timeouts_changed_, false)) {
        consumer_timeouts_version_ = ++broker.consumer_timeout_changes_;
      }
      continue;
    }
    Winners winners = winners_for(*holder);
    if (winners != holder->policies_ || broker.spared_queues().has(*holder)) {
      const auto timeout = holder->settings().consumer_timeout;
      apply(*holder, std::move(winners));
      has_warned_ = has_warned_ || warn_of_idle_setting(*holder);
      timeouts_changed_ |= timeout != holder->settings().consumer_timeout;
    }
    if (broker.meter().slice_is_used()) return Progress::more;
  }
  walks_left_ = 0;
  return Progress::done;
}

std::shared_ptr<const Policy> Policies::winner_for(const Holder& holder, Tier tier,
                                                   const std::string* except) const {
  std::shared_ptr<const Policy> best;
  for (const auto& [name, policy] : all_[tier]) {
    if (except != nullptr && name == *except) continue;
    if (policy->beats(best.get()) && policy->covers(holder)) best = policy;
  }
  vhost_.broker().meter().add(all_[tier].size() * cost::kRow);
  return best;
}

Policies::Winners Policies::winners_for(const Holder& holder) const {
  Winners winners;
  for (const Tier tier : kTiers) winners[tier] = winner_for(holder, tier);
  return winners;
}

void Policies::apply(Holder& holder, Winners winners) {
  holder.policies_ = std::move(winners);
  Settings settings =
      resolve_settings(holder.kind(), holder.declaration().table(), definition_of(holder.policy()),
                       definition_of(holder.policy(Tier::operator_policy)));
  vhost_.broker().meter().add(cost::kObject);
  holder.settings_ = vhost_.broker().spared_queues().soften(holder, std::move(settings));
  holder.on_settings_changed();
  if (auto* watcher = vhost_.broker().registry().watcher()) watcher->on_changed(holder);
}

}  // namespace waybill::broker
