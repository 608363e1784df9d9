#pragma once

#include <cstdint>
#include <deque>

#include "protocol/amqp10/windows.h"
#include "session/confirms.h"

namespace waybill::protocol::amqp10 {

/// The unsettled deliveries that a session has published. It turns their confirms into
/// dispositions, each for as many as it can.
class Outcomes {
 public:
  explicit Outcomes(Windows& windows) : windows_(windows) {}

  /// Call it for each publish that will be confirmed. With `unknown`, the client is told nothing.
  void expect(std::uint32_t delivery_id, wire::Type if_taken) {
    if (!runs_.empty() && runs_.back().first + runs_.back().count == delivery_id &&
        runs_.back().if_taken == if_taken) {
      ++runs_.back().count;
    } else {
      runs_.push_back({delivery_id, 1, if_taken});
    }
  }

  void on_confirmed(const session::Confirms::Range& range) {
    for (std::uint64_t left = range.last - range.first + 1; left > 0;) {
      Run& run = runs_.front();
      const auto count = static_cast<std::uint32_t>(std::min<std::uint64_t>(left, run.count));
      const wire::Type type = range.taken ? run.if_taken : wire::Type::rejected;
      if (type != wire::Type::unknown) settle(run.first, run.first + count - 1, {type});
      left -= count;
      run.first += count;
      run.count -= count;
      if (run.count == 0) runs_.pop_front();
    }
  }

  void settle(std::uint32_t first, std::uint32_t last, const wire::Outcome& outcome) {
    windows_.send(wire::Disposition{wire::kReceiver, first, last, true, outcome});
  }

 private:
  struct Run {
    std::uint32_t first = 0;
    std::uint32_t count = 0;
    wire::Type if_taken = wire::Type::accepted;
  };

  Windows& windows_;
  std::deque<Run> runs_;
};

}  // namespace waybill::protocol::amqp10
