#include "broker/timers/recurring.h"

#include "base/log.h"
#include "broker/amqp10/edits.h"
#include "broker/broker.h"
#include "broker/routing/placement.h"
#include "broker/timers/recurrence.h"

namespace waybill::broker {
namespace {

constexpr Duration kLookForZoneAfter = std::chrono::minutes(1);
constexpr Duration kLookForSpaceAfter = std::chrono::seconds(5);
/// About how many times `Recurrence::last_through` asks for a next run.
constexpr Work kBisectionSteps = 30;

Row list_at(Holder& holder, const Message& message, WallTime time, bool durable) {
  const store::Copy copy{&holder.scheduled().recurring_list(), ticks(time)};
  return message.add_to(holder.store(), {&copy, 1}, durable);
}

/// Keeps the id by which it is listed.
Message to_list_again(const Row& row, Message message) {
  if (message.notes.first_id == MessageId{}) message.notes.first_id = row.id;
  return message;
}

/// Lists it again without a run. Its notes keep the time of the run that it misses.
void put_off(Holder& holder, const Row& row, const Message& message, Duration wait) {
  const WallTime until = holder.broker().now() + wait;
  holder.scheduled().add_key(list_at(holder, to_list_again(row, message), until, row.durable()),
                             message.parsed());
}

std::string properties_of_run(amqp::Properties properties, WallTime time) {
  const auto epoch_ms = floor<std::chrono::milliseconds>(time).time_since_epoch().count();
  const std::string id =
      fmt::format("{}@{}", key_text(*find_header(properties, header::kScheduleKey)), epoch_ms);
  amqp::TableBuilder headers;
  headers.reserve(properties.headers->raw().size());
  headers
      .add_all_except(*properties.headers, header::kScheduleKey, header::kScheduleCron,
                      header::kScheduleZone, header::kDeliveryTime)
      .add(header::kDeliveryTime, epoch_ms);
  properties.headers = headers.view();
  properties.message_id = id;
  return encode_properties(properties);
}

/// A run is skipped where a queue is full and refuses publishes.
Skip release_run(Holder& holder, const Row& row, const Message& message, std::string_view encoded) {
  Message run = message;
  run.properties = encoded;
  run.notes = message.notes.lasting();
  const amqp::Properties properties = run.parsed();
  std::string envelope;
  set_message_id(run, *properties.message_id, envelope);
  const Directives directives = Directives::of_dead_letter(properties);
  Placement placement(holder.vhost(), run, properties, directives, Origin::moved);
  if (holder.kind() == Kind::queue) {
    placement.aim_at(static_cast<Queue&>(holder));
  } else {
    (void)placement.route(static_cast<Exchange&>(holder));
  }
  const Move move = placement.move(IfFull::overflow);
  if (move.met_full_queue) {
    holder.count(&Counters::runs_skipped);
    if (!move.reached_any) return Skip::full;
  } else if (move.failure != Reason::none) {
    holder.parked().add(run, move.failure, {}, row.durable());
  }
  holder.count(&Counters::runs);
  return Skip::none;
}

void run_and_list_again(Holder& holder, const Row& row, const Message& message, const Run& run) {
  const Row listed = list_recurring(holder, to_list_again(row, message), run.next, row.durable());
  holder.scheduled().add_key(listed, message.parsed());
  release_run(holder, row, message, run.properties);
}

}  // namespace

Row list_recurring(Holder& holder, Message message, WallTime next_run, bool durable) {
  message.notes.retry_at = ticks(next_run);
  return list_at(holder, message, next_run, durable);
}

std::optional<WallTime> next_run_if_same(const Message& listed, amqp::Table headers) {
  if (listed.damaged) return std::nullopt;
  const auto before = Recurrence::of(*listed.parsed().headers);
  const auto now = Recurrence::of(headers);
  return before && now && *before == *now ? std::optional(time_of(listed.notes.retry_at))
                                          : std::nullopt;
}

Result<Run> plan_run(Broker& broker, const Row& row, const Message& message) {
  const amqp::Properties properties = message.parsed();
  return Recurrence::of(*properties.headers).map([&](const Recurrence& runs) {
    const WallTime due = time_of(message.notes.retry_at);
    const WallTime missed_until =
        std::max(time_of(row.rank), std::min(broker.resumed_at(), broker.now()));
    const WallTime time = runs.last_through(due, missed_until);
    broker.meter().add(cost::kMove + (kNextRunWork * (time == due ? 1 : kBisectionSteps)));
    return Run{runs.next_after(time), properties_of_run(properties, time)};
  });
}

void recur(Holder& holder, const Row& row, const Message& message, const Run* planned) {
  // A run is a new message, so it is held back as publishers are.
  if (holder.store().space().is_low()) return put_off(holder, row, message, kLookForSpaceAfter);
  // Runs may have been missed since it was planned.
  if (planned != nullptr && planned->next > holder.broker().resumed_at()) {
    return run_and_list_again(holder, row, message, *planned);
  }
  const Result<Run> run = plan_run(holder.broker(), row, message);
  if (run) return run_and_list_again(holder, row, message, *run);
  if (row.rank == message.notes.retry_at) {
    log::error("a recurring message of {} cannot run until its zone is installed: {}",
               holder.label(), run.error().text);
  }
  put_off(holder, row, message, kLookForZoneAfter);
}

Skip run_once_more(Holder& holder, const Row& row, const Message& message) {
  const std::string properties = properties_of_run(message.parsed(), holder.broker().now());
  return release_run(holder, row, message, properties);
}

}  // namespace waybill::broker
