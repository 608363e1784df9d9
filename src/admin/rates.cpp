#include "admin/rates.h"

#include <cmath>

namespace waybill::admin {
namespace {

json::object details_of(auto change, std::chrono::duration<double> span) {
  return {{"rate", std::round(static_cast<double>(change) / span.count() * 10) / 10}};
}

/// Returns a function that sets one sum of a client's counts in `object`.
template <typename Figure>
auto count_setter(json::object& object,
                  const typename session::RecentCounts<Figure>::Reading& counts,
                  std::chrono::duration<double> span) {
  return [&object, &counts, span](std::string_view name, std::initializer_list<Figure> figures) {
    std::uint64_t total = 0;
    std::uint64_t recent = 0;
    for (const Figure figure : figures) {
      total += counts.totals[figure];
      recent += counts.recent[figure];
    }
    object[name] = total;
    object[fmt::format("{}_details", name)] = details_of(recent, span);
  };
}

/// Returns a function that sets one figure in `object`.
auto figure_setter(json::object& object, const Rated& rated, const Samples& samples) {
  return [&](std::string_view name, FigureSum figures) {
    json::object details = details_of(sum_of(rated.trend, figures), rated.span);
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

json::object message_stats(const session::MessageCounts::Reading& counts,
                           std::chrono::duration<double> span) {
  using enum session::Counted;
  json::object stats;
  const auto set = count_setter<session::Counted>(stats, counts, span);
  set("publish", {published});
  set("confirm", {confirmed});
  set("return_unroutable", {returned});
  set("drop_unroutable", {dropped});
  set("deliver_get", {pushed, pushed_no_ack, got, got_no_ack});
  set("deliver", {pushed});
  set("deliver_no_ack", {pushed_no_ack});
  set("get", {got});
  set("get_no_ack", {got_no_ack});
  set("get_empty", {got_nothing});
  set("redeliver", {redelivered});
  set("ack", {acked});
  return stats;
}

void add_octets(json::object& object, const session::OctetCounts::Reading& octets,
                std::chrono::duration<double> span) {
  const auto set = count_setter<session::Octets>(object, octets, span);
  set("recv_oct", {session::Octets::received});
  set("send_oct", {session::Octets::sent});
}

void add_depths(json::object& object, const Rated& rated, const Samples& samples) {
  using enum broker::Figure;
  const auto set = figure_setter(object, rated, samples);
  set("messages", {ready, unacked});
  set("messages_ready", {ready});
  set("messages_unacknowledged", {unacked});
}

}  // namespace waybill::admin
