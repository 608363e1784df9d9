#include "broker/removal.h"

#include <algorithm>

#include "broker/broker.h"
#include "broker/definitions.h"
#include "broker/routing/bindings.h"

namespace waybill::broker {
namespace {

constexpr Work kFirstRemovalSlice = 200'000;

bool has_parts(const Holder& holder) {
  if (!holder.inbound().empty()) return true;
  return holder.kind() == Kind::queue ? !static_cast<const Queue&>(holder).consumers().empty()
                                      : !static_cast<const Exchange&>(holder).bindings().empty();
}

bool remove_some_part(Holder& holder) {
  return (holder.kind() == Kind::queue && static_cast<Queue&>(holder).dispatcher().dismiss_any()) ||
         Bindings::unlink_any(holder);
}

bool remove_some_policy(Vhost& vhost, Tier tier) {
  const Policies::All& policies = vhost.policies().all(tier);
  if (policies.empty()) return false;
  vhost.broker().meter().add(cost::kObject);
  return vhost.policies().remove(std::string(policies.begin()->first), tier);
}

}  // namespace

void Removal::take_apart(Holder& holder) {
  if (!has_parts(holder)) return Definitions::erase(holder);
  Definitions::mark_deleted(holder);
  holder.retain();
  holders_.push_front(&holder);
  if (running_) return;
  const WorkMeter::Slice slice(vhost_.broker().meter(), kFirstRemovalSlice);
  if (run() != Progress::done) vhost_.broker().scheduler().wake(*this, Scheduler::Size::lengthy);
}

Progress Removal::run() {
  running_ = true;
  while (!holders_.empty()) {
    Holder& holder = *holders_.front();
    if (!remove_some_part(holder)) {
      holders_.pop_front();
      Definitions::erase(holder);
      holder.let_go();
    }
    if (vhost_.broker().meter().slice_is_used()) break;
  }
  running_ = false;
  return holders_.empty() ? Progress::done : Progress::more;
}

void Removal::remove_all() {
  Definitions::save(vhost_);
  vhost_.timers().stop();
  vhost_.broker().scheduler().start(Stage::background, vhost_.id(),
                                    [this, kept = vhost_.shared_from_this()] {
                                      while (holders_.empty()) {
                                        if (!delete_some_part()) {
                                          Definitions::erase(vhost_);
                                          return Progress::done;
                                        }
                                        if (vhost_.broker().meter().slice_is_used()) break;
                                      }
                                      return Progress::more;
                                    });
}

bool Removal::delete_some_part() {
  // Parameters go first, so that what they run stops before its queues do.
  if (const Parameters::ByComponent& all = vhost_.parameters().all(); !all.empty()) {
    vhost_.parameters().remove(all.begin()->first, all.begin()->second.begin()->first);
  } else if (HoldersByName& queues = vhost_.in_order(Kind::queue); !queues.empty()) {
    vhost_.delete_queue(static_cast<Queue&>(*queues.begin()));
  } else if (HoldersByName& exchanges = vhost_.in_order(Kind::exchange); !exchanges.empty()) {
    vhost_.delete_exchange(static_cast<Exchange&>(*exchanges.begin()));
  } else {
    return std::ranges::any_of(kTiers,
                               [this](Tier tier) { return remove_some_policy(vhost_, tier); });
  }
  return true;
}

}  // namespace waybill::broker
