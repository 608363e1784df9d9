#pragma once

#include <optional>
#include <string>

#include "broker/message.h"

namespace waybill::broker {

/// A message that keeps being requeued at once.
struct RequeueLoop {
  MessageId id{};
  std::uint64_t returns = 0;
  WallTime last;
  std::optional<std::string> message_id;
};

/// Notices when one message of a queue goes round and round.
class RequeueWatch {
 public:
  void note(store::Store& store, const Row& row, WallTime now) {
    if (loop_.id != row.id) {
      if (now - loop_.last < kForgetAfter) return;
      loop_ = {row.id};
    }
    loop_.last = now;
    if (++loop_.returns == kLoopReturns) {
      loop_.message_id = read_head(store, row, IfCold::wait)->parsed().message_id;
    }
  }

  /// Null unless one message has been requeued many times, and was again in the last ten seconds.
  [[nodiscard]] const RequeueLoop* loop(WallTime now) const {
    return loop_.returns >= kLoopReturns && now - loop_.last < kShownFor ? &loop_ : nullptr;
  }

 private:
  static constexpr std::uint64_t kLoopReturns = 20;
  static constexpr Duration kShownFor = std::chrono::seconds(10);
  /// A message that has not come back for this long is no longer the one to watch.
  static constexpr Duration kForgetAfter = std::chrono::seconds(1);

  RequeueLoop loop_;
};

}  // namespace waybill::broker
