#include "admin/rates.h"

#include <algorithm>
#include <cmath>

namespace waybill::admin {
namespace {

constexpr Duration sample_gap = std::chrono::seconds(5);
constexpr Duration sample_lifetime = std::chrono::hours(1);

}  // namespace

boost::json::object Rates::stats(broker::ObjectId object, Duration uptime, Counts counts) {
  Sample current{uptime};
  for (const auto& [name, count] : counts) {
    current.counts.push_back(count);
  }
  const std::lock_guard lock(mutex_);
  if (uptime - pruned_at_ > sample_lifetime) {
    std::erase_if(samples_, [&](const auto& kept) { return kept.second.second.at < pruned_at_; });
    pruned_at_ = uptime;
  }
  auto& [older, newer] = samples_[object];
  if (uptime - newer.at >= sample_gap) {
    older = std::exchange(newer, current);
  }
  older.counts.resize(counts.size());
  const double seconds = std::max(std::chrono::duration<double>(uptime - older.at).count(), 1.0);
  boost::json::object stats;
  for (auto before = older.counts.begin(); const auto& [name, count] : counts) {
    const auto gained = static_cast<double>(count) - static_cast<double>(*before++);
    stats[name] = count;
    stats[fmt::format("{}_details", name)] =
        boost::json::object{{"rate", std::round(gained / seconds * 10) / 10}};
  }
  return stats;
}

boost::json::object Rates::stats(broker::ObjectId object, Duration uptime,
                                 const broker::Counters& counters) {
  return stats(object, uptime,
               {{"publish", counters.published},
                {"deliver_get", counters.delivered},
                {"redeliver", counters.redelivered},
                {"ack", counters.acked}});
}

}  // namespace waybill::admin
