#include "broker/inspect.h"

#include <algorithm>
#include <charconv>
#include <memory>

#include "broker/broker.h"
#include "broker/routing/directives.h"

namespace waybill::broker {
namespace {

constexpr std::size_t kRowsPerSlice = 512;
constexpr std::uint64_t kBytesPerSync = 512U << 10U;
constexpr std::size_t kPageBytesMax = 64U << 20U;

/// Offers the messages of one state in order, a slice each turn.
struct Walk {
  using Progress = Broker::Progress;

  Broker& broker;
  ObjectId holder_id = 0;
  State state{};
  Cursor cursor;
  std::optional<std::vector<MessageId>> ids;  ///< Sorted.

  /// Returns false to end the walk before this message.
  std::function<bool(Holder&, const Row&, const Message&)> visit;

  /// Gets where the walk ended, unless that was the end.
  std::function<void(std::optional<Cursor>)> done;

  /// Later messages are left alone, or a replay that parks again would never end.
  MessageId end_id = store::kLastPlace.id;

  /// A walk that moves messages keeps pace with the disk, so that clients' syncs stay short.
  bool moves = false;
  std::uint64_t unsynced_bytes = 0;
  store::Offset go_on_at{};

  [[nodiscard]] store::List* list_of(Holder& holder) const {
    if (state != State::ready) {
      if (cursor.lane > 0) return nullptr;
      return state == State::scheduled ? &holder.scheduled_list() : &holder.parked_list();
    }
    if (holder.kind() != Kind::queue) return nullptr;
    const auto lanes = static_cast<Queue&>(holder).lanes();
    return cursor.lane < lanes.size() ? lanes[lanes.size() - 1 - cursor.lane] : nullptr;
  }

  /// With ids, skips to the next that is wanted.
  [[nodiscard]] store::Page next_page(const store::List& list) {
    if (!ids) return list.browse(cursor.after, kRowsPerSlice, IfCold::defer);
    const auto next = std::ranges::upper_bound(*ids, cursor.after.id);
    if (next == ids->end()) return {.at_end = true};
    cursor.after = {0, *next - 1};
    const auto wanted = std::min<std::size_t>(kRowsPerSlice, ids->end() - next);
    store::Page page = list.browse(cursor.after, wanted, IfCold::defer);
    std::erase_if(page.rows,
                  [this](const Row& row) { return !std::ranges::binary_search(*ids, row.id); });
    return page;
  }

  Progress finish(std::optional<Cursor> at) const {
    done(at);
    return Progress::done;
  }

  Progress operator()() {
    Holder* holder = broker.find_holder(holder_id);
    store::List* list = holder ? list_of(*holder) : nullptr;
    if (list == nullptr) return finish(std::nullopt);
    if (moves && unsynced_bytes >= kBytesPerSync) {
      go_on_at = broker.store().request_sync();
      unsynced_bytes = 0;
    }
    if (broker.store().commit_offset() < go_on_at) return Progress::waiting;
    store::Page page = next_page(*list);
    for (std::size_t at = 0; at < page.rows.size(); ++at) {
      const Row& row = page.rows[at];
      if (row.id >= end_id) {
        page.at_end = true;
        break;
      }
      // The move before may have caused this one to be delivered or dropped.
      if (!list->is_waiting(row)) continue;
      const auto message = broker.overloaded() ? std::nullopt : holder->read(row, IfCold::defer);
      if (!message) {
        broker.store().read_ahead(std::span(page.rows).subspan(at));
        return Progress::waiting;
      }
      if (!visit(*holder, row, *message)) return finish(cursor);
      cursor.after = row.place();
      unsynced_bytes += row.record_bytes;
      broker.settle_urgent();
    }
    cursor = page.at_end ? Cursor{cursor.lane + 1} : Cursor{cursor.lane, page.reached};
    return page.deferred ? Progress::waiting : Progress::more;
  }
};

Peeked describe(const Holder& holder, State state, const Row& row, const Message& message,
                std::size_t body_bytes_max) {
  Peeked item{row.id,
              std::string(message.exchange),
              std::string(message.routing_key),
              std::string(message.properties),
              std::string(message.body.substr(0, body_bytes_max)),
              message.body.size()};
  const Tries tries = holder.tries_of(row, message);
  if (tries != Tries{}) item.delivery_count = tries.attempts;
  item.reason = message.parked_for;
  if (state == State::parked) item.parked_at = time_of(row.stamp);
  if (state == State::scheduled) {
    item.due_at = time_of(row.rank);
    const auto key = find_header(message.parsed(), header::kScheduleKey);
    if (key) item.schedule_key = key_text(*key);
  }
  return item;
}

}  // namespace

std::string Cursor::text() const { return fmt::format("{}_{}_{}", lane, after.rank, after.id); }

std::optional<Cursor> Cursor::parse(std::string_view text) {
  Cursor cursor;
  std::string_view rest = text;
  const auto read = [&rest](auto& number) {
    const auto used = std::from_chars(rest.begin(), rest.end(), number).ptr - rest.begin();
    rest.remove_prefix(std::min<std::size_t>(used + 1, rest.size()));
  };
  read(cursor.lane);
  read(cursor.after.rank);
  read(cursor.after.id);
  return cursor.text() == text ? std::optional(cursor) : std::nullopt;
}

void peek(Holder& holder, State state, Cursor after, std::size_t limit, std::size_t body_bytes_max,
          std::function<void(PeekPage)> done) {
  const auto page = std::make_shared<PeekPage>();
  auto collect = [=, bytes = std::size_t{0}](Holder& from, const Row& row,
                                             const Message& message) mutable {
    if (page->items.size() == limit || bytes >= kPageBytesMax) return false;
    page->items.push_back(describe(from, state, row, message, body_bytes_max));
    bytes += page->items.back().body.size() + message.properties.size();
    return true;
  };
  holder.broker().start(Walk{holder.broker(), holder.id(), state, after, std::nullopt, collect,
                             [page, done = std::move(done)](std::optional<Cursor> next) {
                               done({std::move(page->items), next});
                             }});
}

void act(Holder& holder, Action action, std::optional<std::vector<MessageId>> ids,
         std::function<bool(std::string_view queue)> may_write_to,
         std::function<void(const Acted&)> done) {
  Broker& broker = holder.broker();
  if (ids) {
    std::ranges::sort(*ids);
    ids->erase(std::ranges::unique(*ids).begin(), ids->end());
  }
  const auto acted = std::make_shared<Acted>();
  auto apply = [action, acted, may_write_to = std::move(may_write_to)](Holder& from, const Row& row,
                                                                       const Message& message) {
    Skip skip = Skip::none;
    if (action == Action::discard) {
      from.discard_parked(row, message);
    } else if (action == Action::replay) {
      skip = from.replay(row, message);
    } else {
      skip = static_cast<Queue&>(from).replay_dead_letter(row, message, may_write_to);
    }
    ++(skip == Skip::none ? acted->count : acted->skipped[skip]);
    return true;
  };
  auto report = [&broker, acted, chosen = ids ? ids->size() : 0,
                 done = std::move(done)](std::optional<Cursor> /*end*/) {
    std::uint64_t found = acted->count;
    for (const auto& [skip, count] : acted->skipped) found += count;
    if (chosen > found) acted->skipped[Skip::unknown] = chosen - found;
    broker.when_committed([acted, done] { done(*acted); });
  };
  const State state = action == Action::replay_dead_letters ? State::ready : State::parked;
  broker.start(Walk{broker,
                    holder.id(),
                    state,
                    {},
                    std::move(ids),
                    apply,
                    report,
                    broker.store().next_id(),
                    true});
}

std::vector<std::uint64_t> due_histogram(Holder& holder, const std::vector<WallTime>& bounds) {
  std::vector<std::int64_t> ranks;
  ranks.reserve(bounds.size());
  for (const WallTime bound : bounds) ranks.push_back(ticks(bound));
  return holder.scheduled_list().histogram(ranks);
}

}  // namespace waybill::broker
