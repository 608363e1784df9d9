#pragma once

#include <map>
#include <string>

#include "base/log.h"
#include "cluster/timing.h"

namespace waybill::cluster {

/// Logs a warning that keeps coming back only now and then.
class Complaints {
 public:
  void add(const std::string& text, Time now) {
    constexpr std::chrono::seconds kRepeatAfter{30};
    std::erase_if(logged_at_, [&](const auto& entry) { return now - entry.second > kRepeatAfter; });
    if (logged_at_.emplace(text, now).second) log::warn("{}", text);
  }

 private:
  std::map<std::string, Time> logged_at_;
};

}  // namespace waybill::cluster
