#include "admin/rates.h"

#include <cmath>

namespace waybill::admin {
namespace {

void add_with_rate(boost::json::object& object, std::string_view name, std::uint64_t figure,
                   std::int64_t change, RateSpan span) {
  const double rate = static_cast<double>(change) / span.count();
  object[name] = figure;
  object[fmt::format("{}_details", name)] =
      boost::json::object{{"rate", std::round(rate * 10) / 10}};
}

}  // namespace

boost::json::object message_stats(broker::Kind kind, const broker::Counters& counters,
                                  const broker::Trend& trend, RateSpan span) {
  using broker::Counters;
  boost::json::object stats;
  const auto add = [&](std::string_view name, std::uint64_t Counters::* counter) {
    add_with_rate(stats, name, counters.*counter, static_cast<std::int64_t>(trend.gained.*counter),
                  span);
  };
  if (kind == broker::Kind::exchange) {
    add("publish_in", &Counters::taken_in);
    add("publish_out", &Counters::routed_on);
    return stats;
  }
  add("publish", &Counters::published);
  add("deliver_get", &Counters::delivered);
  add("deliver", &Counters::pushed);
  add("deliver_no_ack", &Counters::pushed_no_ack);
  add("get", &Counters::got);
  add("get_no_ack", &Counters::got_no_ack);
  add("redeliver", &Counters::redelivered);
  add("ack", &Counters::acked);
  return stats;
}

void add_depths(boost::json::object& object, const Backlog& backlog, const broker::Trend& trend,
                RateSpan span) {
  add_with_rate(object, "messages", backlog.messages, trend.ready + trend.unacked, span);
  add_with_rate(object, "messages_ready", backlog.ready, trend.ready, span);
  add_with_rate(object, "messages_unacknowledged", backlog.unacked, trend.unacked, span);
}

}  // namespace waybill::admin
