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

/// Most messages are published, delivered and acked, and then one record tells of all three. Each
/// half of its detail is 0, or the microseconds from the record's own event to a sequel, plus 1.
struct Sequels {
  std::uint32_t delivered = 0;
  std::uint32_t acked = 0;
};

constexpr std::int64_t kSequelTicksMax = std::numeric_limits<std::int32_t>::max();

constexpr bool may_have_sequels(Event event) {
  return event == Event::published || event == Event::delivered;
}

/// An event as it is stored: a timed key whose hash has the low half free for a detail.
struct TraceRecord {
  // The second word of the value holds, from the top: count, reason, event and holder.
  static constexpr unsigned kEventShift = kObjectIdBits;
  static constexpr unsigned kReasonShift = kEventShift + 4;
  static constexpr unsigned kCountShift = kReasonShift + 3;
  static constexpr std::uint64_t kCountMax = ~0ULL >> kCountShift;

  store::TimedKey key;

  [[nodiscard]] static TraceRecord of(TraceKey trace, const Holder& holder, const TraceEvent& event,
                                      WallTime at, WallTime until) {
    const std::int64_t detail = event.due ? ticks(*event.due) : static_cast<std::int64_t>(event.id);
    const std::uint64_t packed =
        raw(holder.id()) | (std::uint64_t{static_cast<std::uint8_t>(event.event)} << kEventShift) |
        (std::uint64_t{static_cast<std::uint8_t>(event.reason)} << kReasonShift) |
        (std::min<std::uint64_t>(event.delivery_count, kCountMax) << kCountShift);
    return {{{hash_of(trace), detail},
             until,
             {static_cast<std::uint64_t>(ticks(at)), packed},
             holder.key_owner()}};
  }
  [[nodiscard]] static store::ListId hash_of(TraceKey trace) {
    return store::ListId{static_cast<std::uint64_t>(trace)};
  }

  [[nodiscard]] WallTime at() const { return time_of(static_cast<std::int64_t>(key.value[0])); }
  [[nodiscard]] ObjectId holder() const {
    return ObjectId{key.value[1] & ((1ULL << kObjectIdBits) - 1)};
  }
  [[nodiscard]] Event kind() const {
    return static_cast<Event>((key.value[1] >> kEventShift) & 15U);
  }
  [[nodiscard]] Sequels sequels() const {
    return may_have_sequels(kind()) ? std::bit_cast<Sequels>(key.hash.low) : Sequels{};
  }
  void set_sequels(Sequels sequels) { key.hash.low = std::bit_cast<std::int64_t>(sequels); }

  /// Without its holder.
  [[nodiscard]] TraceEvent event() const {
    TraceEvent event{kind(), static_cast<Reason>((key.value[1] >> kReasonShift) & 7U),
                     static_cast<std::uint32_t>(key.value[1] >> kCountShift)};
    event.at = at();
    if (kind() == Event::scheduled) event.due = time_of(key.hash.low);
    if (kind() == Event::parked) event.id = static_cast<MessageId>(key.hash.low);
    return event;
  }
};

/// False if the event needs a record of its own.
bool record_as_sequel(const Holder& holder, TraceKey trace, const TraceEvent& event) {
  if (event.event != Event::acked &&
      (event.event != Event::delivered || event.delivery_count > 0)) {
    return false;
  }
  const auto recent = holder.store().keys().recent_timed(TraceRecord::hash_of(trace));
  if (!recent) return false;
  TraceRecord last{*recent};
  if (last.holder() != holder.id() || !may_have_sequels(last.kind())) return false;
  const WallTime now = holder.broker().now();
  Sequels sequels = last.sequels();
  std::uint32_t& sequel = event.event == Event::acked ? sequels.acked : sequels.delivered;
  const std::int64_t after = (now - last.at()).count() + 1;
  if (sequels.acked != 0 || sequel != 0 || after < 1 || after > kSequelTicksMax) return false;
  sequel = static_cast<std::uint32_t>(after);
  last.set_sequels(sequels);
  last.key.until = now + *holder.settings().track;
  holder.store().keys().put(last.key, holder.stored());
  return true;
}

void add_events_in(const TraceRecord& record, Broker& broker, std::vector<TraceEvent>& events) {
  TraceEvent event = record.event();
  event.holder = broker.registry().find(record.holder());
  const Sequels sequels = record.sequels();
  const auto after = [&](std::uint32_t sequel) {
    return event.at + Duration(sequel - (sequel > 0));
  };
  // The record lasts as long as its last event.
  const Duration kept = record.key.until - after(sequels.acked ? sequels.acked : sequels.delivered);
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
  constexpr std::array<std::string_view, 13> names = {
      "published", "duplicate",     "scheduled", "cancelled", "delivered", "returned", "acked",
      "expired",   "dead_lettered", "parked",    "replayed",  "discarded", "moved"};
  return names.at(static_cast<std::size_t>(event));
}

TraceKey trace_key(const Vhost& vhost, std::string_view message_id) {
  return TraceKey{raw(hash_key(vhost.id(), KeySpace::traces, message_id).high)};
}

bool has_room_for(const Holder& holder, Event event) {
  store::Store& store = holder.store();
  // A requeue loop makes these without end, and must not be what blocks publishers.
  const bool may_repeat = event == Event::delivered || event == Event::returned;
  return !store.is_overwhelmed() && !(may_repeat && store.space().is_short());
}

[[gnu::noinline, gnu::flatten]] void record_event(const Holder& holder, TraceKey key,
                                                  const TraceEvent& event) {
  holder.store().meter().add(cost::kRow);
  if (!has_room_for(holder, event.event)) {
    ++holder.broker().statistics().trace_events_dropped;
    return;
  }
  if (record_as_sequel(holder, key, event)) return;
  const WallTime now = holder.broker().now();
  const auto record = TraceRecord::of(key, holder, event, now, now + *holder.settings().track);
  holder.store().keys().add(record.key, holder.stored());
}

std::vector<TraceEvent> read_trace(const Vhost& vhost, std::string_view message_id) {
  Broker& broker = vhost.broker();
  auto keys = broker.store().keys().all_timed(TraceRecord::hash_of(trace_key(vhost, message_id)));
  // Of the records with one serial, that with the most sequels counts.
  std::ranges::sort(keys, {}, [](const auto& key) { return std::pair(key.serial, ~key.hash.low); });
  keys.erase(std::ranges::unique(keys, {}, &store::TimedKey::serial).begin(), keys.end());
  std::vector<TraceEvent> events;
  for (const store::TimedKey& key : keys) add_events_in({key}, broker, events);
  if (events.size() > kEventsShownMax) {
    events.erase(events.begin() + kFirstEventsShown,
                 events.end() - (kEventsShownMax - kFirstEventsShown));
  }
  return events;
}

}  // namespace waybill::broker
