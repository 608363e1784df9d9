#pragma once

#include <functional>
#include <string_view>

#include "cluster/timing.h"
#include "store/types.h"

namespace waybill::cluster {

/// What a simulated machine runs on its store while it leads. Destroying it is a crash.
class Service {
 public:
  virtual ~Service() = default;

  /// `ship` sends the followers what has been sealed. True if it wants another turn at once.
  virtual bool turn(WallTime wall, Time now, std::string_view alarm,
                    const std::function<void()>& ship) = 0;
  /// The machine no longer leads.
  virtual void stop() = 0;
};

}  // namespace waybill::cluster
