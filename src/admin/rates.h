#pragma once

#include <boost/json/object.hpp>
#include <cstdint>
#include <initializer_list>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "broker/types.h"

namespace waybill::admin {

/// Turns counters into RabbitMQ's `message_stats`. Nothing is sampled in the background: a rate is
/// the average since an earlier request for the same object, at least five seconds ago if there was
/// one, and otherwise since the start. Safe on any thread.
class Rates {
 public:
  using Counts = std::initializer_list<std::pair<std::string_view, std::uint64_t>>;

  /// Gives `NAME` and `NAME_details.rate` for each count. An object always has the same names.
  [[nodiscard]] boost::json::object stats(broker::ObjectId object, Duration uptime, Counts counts);
  [[nodiscard]] boost::json::object stats(broker::ObjectId object, Duration uptime,
                                          const broker::Counters& counters);

 private:
  struct Sample {
    Duration at{};
    std::vector<std::uint64_t> counts;
  };

  std::mutex mutex_;
  std::unordered_map<broker::ObjectId, std::pair<Sample, Sample>> samples_;  ///< Older, newer.
  Duration pruned_at_{};
};

}  // namespace waybill::admin
