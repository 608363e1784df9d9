#pragma once

#include <optional>
#include <string>
#include <vector>

#include "broker/holder_walk.h"
#include "broker/scheduler.h"
#include "broker/timers/recurrence.h"

namespace waybill::broker {

/// Counts the runs that all recurring messages have from now up to some time, in slices. None may
/// run meanwhile, or it would be counted twice.
class RunCount {
 public:
  /// It stops at the first run past `most`.
  RunCount(Broker& broker, WallTime until, std::uint64_t most)
      : broker_(broker), until_(until), most_(most) {}

  /// See `Task::run`.
  [[nodiscard]] Progress run();
  [[nodiscard]] bool is_over_limit() const { return runs_ > most_; }

 private:
  [[nodiscard]] Progress step();
  [[nodiscard]] Progress take_message(Holder& holder);
  [[nodiscard]] Progress take_holder();

  Broker& broker_;
  WallTime until_;
  std::uint64_t most_;
  std::uint64_t runs_ = 0;

  std::string vhost_;
  HolderWalk holders_;
  ObjectId holder_{};
  store::Page page_;  ///< Of the holder's messages, last first.
  Recurrence recurrence_;
  WallTime next_run_ = kNever;  ///< Of the message that is being counted.
};

}  // namespace waybill::broker
