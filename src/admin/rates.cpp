#include "admin/rates.h"

#include <cmath>

namespace waybill::admin {
namespace {

/// Returns a function that sets one figure in `object`.
auto figure_setter(json::object& object, const Rated& rated, const Samples& samples) {
  return [&](std::string_view name, FigureSum figures) {
    const double rate = static_cast<double>(sum_of(rated.trend, figures)) / rated.span.count();
    json::object details{{"rate", std::round(rate * 10) / 10}};
    samples.describe(figures, details);
    object[name] = sum_of(rated.now, figures);
    object[fmt::format("{}_details", name)] = std::move(details);
  };
}

}  // namespace

json::object message_stats(broker::Kind kind, const Rated& rated, const Samples& samples) {
  using enum broker::Figure;
  json::object stats;
  const auto set = figure_setter(stats, rated, samples);
  if (kind == broker::Kind::exchange) {
    set("publish_in", {taken_in});
    set("publish_out", {routed_on});
    return stats;
  }
  set("publish", {published});
  set("deliver_get", {pushed, pushed_no_ack, got, got_no_ack});
  set("deliver", {pushed});
  set("deliver_no_ack", {pushed_no_ack});
  set("get", {got});
  set("get_no_ack", {got_no_ack});
  set("redeliver", {redelivered});
  set("ack", {acked});
  return stats;
}

void add_depths(json::object& object, const Rated& rated, const Samples& samples) {
  using enum broker::Figure;
  const auto set = figure_setter(object, rated, samples);
  set("messages", {ready, unacked});
  set("messages_ready", {ready});
  set("messages_unacknowledged", {unacked});
}

}  // namespace waybill::admin
