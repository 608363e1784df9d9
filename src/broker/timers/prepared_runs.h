#pragma once

#include <set>
#include <string>
#include <utility>

#include "broker/scheduler.h"
#include "broker/timers/recurring.h"

namespace waybill::broker {

/// Cron expressions make crowds fall due at one instant. This reads such messages and works out
/// their runs just before it, which would otherwise be most of the last one's lateness.
///
/// What is stored under an id never changes, so nothing here can be out of date.
class PreparedRuns final : public Task {
 public:
  struct Prepared {
    std::string head;
    std::string body;  ///< Unless it is kept apart.
    Run run;
  };

  explicit PreparedRuns(Broker& broker) : Task(Stage::background, {}), broker_(broker) {}

  /// For a holder whose first recurring message is due at that time.
  void expect(const Holder& holder, WallTime due);
  /// Null if that message has not been prepared. Valid until the next slice.
  [[nodiscard]] const Prepared* find(MessageId id) const;

  [[nodiscard]] Progress run() override;

 private:
  [[nodiscard]] Progress prepare_some(Holder& holder, WallTime due);
  /// False if the read was deferred.
  [[nodiscard]] bool prepare(const Row& row);

  Broker& broker_;
  std::set<std::pair<WallTime, ObjectId>> expected_;
  Place reached_;  ///< In the list of the first that is expected.
  boost::unordered_flat_map<MessageId, Prepared> prepared_;
  std::size_t bytes_ = 0;
  WallTime last_due_;
};

}  // namespace waybill::broker
