#include "broker/history/trace.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <utility>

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

/// Most messages are published, delivered and acked, and then one row tells of all three. Each half
/// of its rank is 0, or the microseconds from the row's own event to a sequel, plus 1.
struct Sequels {
  std::uint32_t delivered = 0;
  std::uint32_t acked = 0;
};

constexpr std::int64_t kSequelTicksMax = std::numeric_limits<std::int32_t>::max();

constexpr bool may_have_sequels(Event event) {
  return event == Event::published || event == Event::delivered;
}

std::uint64_t packed_in(const Row& row) {
  return (std::uint64_t{row.record_bytes} << 32U) | row.body_bytes;
}
ObjectId holder_in(const Row& row) { return packed_in(row) & ((1ULL << kObjectIdBits) - 1); }
Event kind_in(const Row& row) { return static_cast<Event>((packed_in(row) >> kEventShift) & 15U); }
WallTime time_in(const Row& row) { return time_of(static_cast<std::int64_t>(raw(row.offset))); }

/// False if the event needs a row of its own.
bool record_as_sequel(const Holder& holder, store::ListId hash, const TraceEvent& event) {
  if (event.event != Event::acked &&
      (event.event != Event::delivered || event.delivery_count > 0)) {
    return false;
  }
  Broker& broker = holder.broker();
  const Row* last = broker.store().keys().recent(hash);
  if (last == nullptr || holder_in(*last) != holder.id() || !may_have_sequels(kind_in(*last))) {
    return false;
  }
  auto sequels = std::bit_cast<Sequels>(last->rank);
  std::uint32_t& sequel = event.event == Event::acked ? sequels.acked : sequels.delivered;
  const std::int64_t after = (broker.now() - time_in(*last)).count() + 1;
  if (sequels.acked != 0 || sequel != 0 || after < 1 || after > kSequelTicksMax) return false;
  sequel = static_cast<std::uint32_t>(after);
  Row row = *last;
  row.rank = std::bit_cast<std::int64_t>(sequels);
  row.stamp = ticks(broker.now() + *holder.settings().track);
  broker.store().put_timed_key(row, holder.stored());
  return true;
}

void add_events_in(const Row& row, Broker& broker, std::vector<TraceEvent>& events) {
  TraceEvent event{kind_in(row), static_cast<Reason>((packed_in(row) >> kReasonShift) & 7U),
                   static_cast<std::uint32_t>(packed_in(row) >> kCountShift)};
  event.at = time_in(row);
  event.holder = broker.find_holder(holder_in(row));
  Sequels sequels;
  if (may_have_sequels(event.event)) {
    sequels = std::bit_cast<Sequels>(row.rank);
  } else if (event.event == Event::scheduled) {
    event.due = time_of(row.rank);
  } else {
    event.id = static_cast<MessageId>(row.rank);
  }
  const auto after = [&](std::uint32_t sequel) {
    return event.at + Duration(sequel - (sequel > 0));
  };
  // The row lasts as long as its last event.
  const Duration kept =
      time_of(row.stamp) - after(sequels.acked ? sequels.acked : sequels.delivered);
  const auto add = [&](const TraceEvent& one) {
    if (one.at + kept > broker.now()) events.push_back(one);
  };
  add(event);
  for (const auto& [kind, sequel] :
       {std::pair(Event::delivered, sequels.delivered), std::pair(Event::acked, sequels.acked)}) {
    if (sequel != 0) add({.event = kind, .at = after(sequel), .holder = event.holder});
  }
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
  const store::ListId hash{static_cast<std::uint64_t>(key)};
  if (record_as_sequel(holder, hash, event)) return;
  Broker& broker = holder.broker();
  const std::uint64_t packed =
      holder.id() | (std::uint64_t{static_cast<std::uint8_t>(event.event)} << kEventShift) |
      (std::uint64_t{static_cast<std::uint8_t>(event.reason)} << kReasonShift) |
      (std::min<std::uint64_t>(event.delivery_count, kCountMax) << kCountShift);
  broker.store().add_timed_key(
      {.list = hash,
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
  // Of the rows with one id, that with the most sequels counts.
  std::ranges::sort(rows, {}, [](const Row& row) { return std::pair(row.id, ~row.rank); });
  rows.erase(std::ranges::unique(rows, {}, &Row::id).begin(), rows.end());
  std::vector<TraceEvent> events;
  for (const Row& row : rows) add_events_in(row, broker, events);
  if (events.size() > kEventsShownMax) {
    events.erase(events.begin() + kFirstEventsShown,
                 events.end() - (kEventsShownMax - kFirstEventsShown));
  }
  return events;
}

}  // namespace waybill::broker
