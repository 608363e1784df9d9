#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "cli/migrate/carrier.h"

namespace waybill::cli {

/// Carries what arrives in the source's queues, on a thread and connections of its own. It asks
/// after every queue several times a second, so that a timer which fires at the source is soon at
/// the target, whatever backlog other queues have.
class Follower {
 public:
  Follower(const MigrationPlan& plan, MigrationProgress& progress, bool hands_over);

  /// Replaces the queues and exchanges that it follows.
  void follow(std::vector<Holding> holdings);

 private:
  struct Watch {
    Holding holding;
    bool has_backlog = false;
    client::Time not_before;
    std::chrono::milliseconds pause{};  ///< The last one.
    std::int64_t looks = 0;             ///< At timers, since the queue was last empty.
  };

  void run(const std::stop_token& stop);
  void take_news();
  void work_off_backlogs(client::Time until);
  void visit(Watch& watch, std::uint64_t most);
  void move_some(Watch& watch, std::uint64_t most);

  Ends ends_;
  Carrier carrier_;
  std::map<HolderName, Watch> watches_;
  HolderName last_served_;
  std::mutex mutex_;
  std::optional<std::vector<Holding>> news_;
  std::jthread thread_;
};

}  // namespace waybill::cli
