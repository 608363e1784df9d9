#pragma once

#include <map>
#include <memory>
#include <string>

#include "broker/holder_walk.h"
#include "broker/policy.h"
#include "broker/scheduler.h"

namespace waybill::broker {

/// A vhost's policies of both tiers. A change reaches the queues and exchanges in slices.
class Policies final : public Task {
 public:
  using All = std::map<std::string, std::shared_ptr<const Policy>, std::less<>>;

  Policies(Vhost& vhost, ObjectId vhost_id) : Task(Stage::background, vhost_id), vhost_(vhost) {}

  [[nodiscard]] const All& all(Tier tier = Tier::policy) const { return all_[tier]; }
  /// Setting a policy to what it is changes nothing.
  void put(Policy policy);
  /// False if there was none.
  bool remove(std::string_view name, Tier tier = Tier::policy);
  /// Whether some queue or exchange may still be without the last change.
  [[nodiscard]] bool is_spreading() const { return walks_left_ > 0; }
  /// Grows when a change has altered some queue's `consumer_timeout`.
  [[nodiscard]] std::uint64_t consumer_timeouts_version() const {
    return consumer_timeouts_version_;
  }

  /// The one that wins among those that cover `holder`, leaving out the one named `except`.
  [[nodiscard]] std::shared_ptr<const Policy> winner_for(const Holder& holder, Tier tier,
                                                         const std::string* except = nullptr) const;
  /// Works out the settings of `holder` anew.
  void apply_to(Holder& holder) { apply(holder, winners_for(holder)); }

  [[nodiscard]] Progress run() override;

 private:
  friend class Definitions;

  using Winners = ByTier<std::shared_ptr<const Policy>>;

  [[nodiscard]] Winners winners_for(const Holder& holder) const;
  void apply(Holder& holder, Winners winners);
  void spread();

  Vhost& vhost_;
  ByTier<All> all_;
  HolderWalk walk_;
  int walks_left_ = 0;
  bool has_warned_ = false;  ///< One line in the log is enough for a change.
  bool timeouts_changed_ = false;
  std::uint64_t consumer_timeouts_version_ = 0;
};

}  // namespace waybill::broker
