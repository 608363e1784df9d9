#include "broker/trace.h"

#include <algorithm>
#include <array>

#include "broker/broker.h"

namespace waybill::broker {
namespace {

constexpr std::size_t kFirstEventsShown = 100;
constexpr std::size_t kEventsShownMax = 1000;

// An event is a key row. Its two size fields hold, from the top: count, reason, event and holder.
constexpr unsigned kEventShift = kObjectIdBits;
constexpr unsigned kReasonShift = kEventShift + 4;
constexpr unsigned kCountShift = kReasonShift + 3;
constexpr std::uint64_t kCountMax = ~0ULL >> kCountShift;

TraceEvent event_in(const Row& row, Broker& broker) {
  const std::uint64_t packed = (std::uint64_t{row.record_bytes} << 32U) | row.body_bytes;
  TraceEvent event{static_cast<Event>((packed >> kEventShift) & 15U),
                   static_cast<Reason>((packed >> kReasonShift) & 7U),
                   static_cast<std::uint32_t>(packed >> kCountShift)};
  if (event.event == Event::scheduled) {
    event.due = time_of(row.rank);
  } else {
    event.id = static_cast<MessageId>(row.rank);
  }
  event.at = time_of(static_cast<std::int64_t>(raw(row.offset)));
  event.holder = broker.find_holder(packed & ((1ULL << kObjectIdBits) - 1));
  return event;
}

}  // namespace

std::string_view name_of(Event event) {
  constexpr std::array<std::string_view, 12> names = {
      "published", "duplicate", "scheduled",     "cancelled", "delivered", "returned",
      "acked",     "expired",   "dead_lettered", "parked",    "replayed",  "discarded"};
  return names.at(static_cast<std::size_t>(event));
}

TraceKey trace_key(const Vhost& vhost, std::string_view message_id) {
  return TraceKey{raw(hash_key(vhost.id(), KeySpace::traces, message_id).high)};
}

[[gnu::noinline]] void record_event(const Holder& holder, TraceKey key, const TraceEvent& event) {
  Broker& broker = holder.broker();
  const std::uint64_t packed =
      holder.id() | (std::uint64_t{static_cast<std::uint8_t>(event.event)} << kEventShift) |
      (std::uint64_t{static_cast<std::uint8_t>(event.reason)} << kReasonShift) |
      (std::min<std::uint64_t>(event.delivery_count, kCountMax) << kCountShift);
  broker.store().add_timed_key(
      {.list = store::ListId{static_cast<std::uint64_t>(key)},
       .rank = event.due ? ticks(*event.due) : static_cast<std::int64_t>(event.id),
       .offset = store::Offset{static_cast<std::uint64_t>(ticks(broker.now()))},
       .record_bytes = static_cast<std::uint32_t>(packed >> 32U),
       .body_bytes = static_cast<std::uint32_t>(packed),
       .stamp = ticks(broker.now() + *holder.settings().track)},
      holder.stored());
}

std::vector<TraceEvent> read_trace(const Vhost& vhost, std::string_view message_id) {
  Broker& broker = vhost.broker();
  const store::ListId hash{static_cast<std::uint64_t>(trace_key(vhost, message_id))};
  std::vector<Row> rows = broker.store().keys().all(hash);
  std::erase_if(rows, [&](const Row& row) { return row.stamp <= ticks(broker.now()); });
  std::ranges::sort(rows, {}, &Row::id);
  if (rows.size() > kEventsShownMax) {
    rows.erase(rows.begin() + kFirstEventsShown,
               rows.end() - (kEventsShownMax - kFirstEventsShown));
  }
  std::vector<TraceEvent> events;
  events.reserve(rows.size());
  for (const Row& row : rows) events.push_back(event_in(row, broker));
  return events;
}

}  // namespace waybill::broker
