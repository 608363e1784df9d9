#include "broker/inspect.h"

#include <algorithm>
#include <charconv>
#include <memory>

#include "broker/broker.h"
#include "broker/queues/dead_letters.h"
#include "broker/routing/directives.h"

namespace waybill::broker {
namespace {

constexpr std::size_t kRowsPerSlice = 128;

/// Offers the messages of one state in order, a slice each turn.
struct Walk {
  enum class Step : std::uint8_t { next, stop, wait };

  Broker& broker;
  ObjectId holder_id{};
  State state{};
  Cursor cursor;
  std::optional<std::vector<MessageId>> ids;  ///< Sorted.

  /// `stop` ends the walk before this message, and `wait` offers it again on a later turn.
  std::function<Step(Holder&, const Row&)> visit;

  /// Gets where the walk ended, unless that was the end.
  std::function<void(std::optional<Cursor>)> done;

  /// Later messages are left alone, or a replay that parks again would never end.
  MessageId end_id = store::kLastPlace.id;

  [[nodiscard]] store::List* list_of(Holder& holder) const {
    if (state != State::ready) {
      if (cursor.lane > 0) return nullptr;
      return state == State::scheduled ? &holder.scheduled().list() : &holder.parked().list();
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
    Holder* holder = broker.registry().find(holder_id);
    store::List* list = holder ? list_of(*holder) : nullptr;
    if (list == nullptr) return finish(std::nullopt);
    store::Page page = next_page(*list);
    broker.meter().add(cost::kLookUp + (page.rows.size() * cost::kRowScan));
    for (std::size_t at = 0; at < page.rows.size(); ++at) {
      const Row& row = page.rows[at];
      if (row.id >= end_id) {
        page.at_end = true;
        break;
      }
      // The move before may have caused this one to be delivered or dropped.
      if (!list->is_waiting(row)) continue;
      const Step step = visit(*holder, row);
      if (step == Step::stop) return finish(cursor);
      if (step == Step::wait) {
        broker.store().contents().read_ahead(std::span(page.rows).subspan(at), false);
        return Progress::waiting;
      }
      cursor.after = row.place();
      broker.scheduler().run_urgent();
      if (broker.meter().slice_is_used()) return Progress::more;
    }
    cursor = page.at_end ? Cursor{cursor.lane + 1} : Cursor{cursor.lane, page.reached};
    return page.deferred ? Progress::waiting : Progress::more;
  }
};

Peeked describe(const Holder& holder, State state, const Row& row, const Message& message,
                std::size_t body_bytes_max) {
  Peeked item{row.id,
              message.notes.first_id != MessageId{} ? message.notes.first_id : row.id,
              std::string(message.exchange),
              std::string(message.routing_key),
              std::string(message.properties),
              std::string(message.body.bytes.substr(0, body_bytes_max)),
              message.body.size};
  const Tries tries = tries_of(holder.store(), row, message);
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

Skip act_on(Holder& holder, Action action, const Row& row, const Message& message,
            const std::function<bool(std::string_view)>& may_write_to) {
  if (action == Action::discard) {
    holder.store().meter().add(cost::kLookUp);
    holder.parked().discard(row, message);
    return Skip::none;
  }
  // Whoever got it could not tell that it is not what was published.
  if (message.parked_for == Reason::damaged) return Skip::unroutable;
  if (action == Action::replay) return holder.replay(row, message);
  return replay_dead_letter(static_cast<Queue&>(holder), row, message, may_write_to);
}

void start_walk(const Holder& holder, Walk walk) {
  holder.broker().scheduler().start(Stage::background, holder.vhost().id(), std::move(walk));
}

}  // namespace

std::string Cursor::text() const {
  return fmt::format("{}_{}_{}", lane, after.rank, raw(after.id));
}

std::optional<Cursor> Cursor::parse(std::string_view text) {
  Cursor cursor;
  std::string_view rest = text;
  const auto read = [&rest](auto& number) {
    const auto used = std::from_chars(rest.begin(), rest.end(), number).ptr - rest.begin();
    rest.remove_prefix(std::min<std::size_t>(used + 1, rest.size()));
  };
  read(cursor.lane);
  read(cursor.after.rank);
  std::uint64_t id = 0;
  read(id);
  cursor.after.id = MessageId{id};
  return cursor.text() == text ? std::optional(cursor) : std::nullopt;
}

void peek(Holder& holder, State state, Cursor after, const PeekLimits& limits,
          std::function<void(PeekPage)> done) {
  const auto page = std::make_shared<PeekPage>();
  auto collect = [=, bytes = std::size_t{0}](Holder& from, const Row& row) mutable {
    if (page->items.size() == limits.messages || bytes >= limits.page_bytes)
      return Walk::Step::stop;
    store::Contents& contents = from.store().contents();
    store::Contents::Stream stream{store::Content::State::sound};
    if (std::min<std::size_t>(row.body_bytes, limits.body_bytes) > limits.whole_body_bytes &&
        !from.store().stalled()) {
      if (!page->items.empty()) return Walk::Step::stop;
      stream = contents.stream(row);
    }
    if (stream.state == store::Content::State::deferred) return Walk::Step::wait;
    const bool is_sound = stream.state == store::Content::State::sound;
    const store::Content content = stream.body
                                       ? store::Content{stream.state, stream.body->head()}
                                       : contents.read_start(row, is_sound ? limits.body_bytes : 0);
    if (content.state == store::Content::State::deferred) return Walk::Step::wait;
    Peeked& item = page->items.emplace_back(
        describe(from, state, row, Message::decode(content, row), limits.body_bytes));
    item.body_stream = std::move(stream.body);
    bytes += item.body_stream ? limits.page_bytes : item.body.size() + item.properties.size();
    from.store().meter().add(cost::kMove + item.body.size() + item.properties.size());
    return Walk::Step::next;
  };
  auto report = [page, done = std::move(done)](std::optional<Cursor> next) {
    done({std::move(page->items), next});
  };
  start_walk(holder, {holder.broker(), holder.id(), state, after, std::nullopt, collect, report});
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
  auto apply = [action, acted, may_write_to = std::move(may_write_to)](Holder& from,
                                                                       const Row& row) {
    const auto read_and_act = [&] {
      const auto message = read_head(from.store(), row, IfCold::defer);
      if (!message) return false;
      const Skip skip = act_on(from, action, row, *message, may_write_to);
      ++(skip == Skip::none ? acted->count : acted->skipped[skip]);
      return true;
    };
    // A discard frees space, so it never waits for any.
    const bool acts =
        action == Action::discard ? read_and_act() : from.broker().moves().attempt(read_and_act);
    return acts ? Walk::Step::next : Walk::Step::wait;
  };
  auto report = [&broker, acted, chosen = ids ? ids->size() : 0,
                 done = std::move(done)](std::optional<Cursor> /*end*/) {
    std::uint64_t found = acted->count;
    for (const auto& [skip, count] : acted->skipped) found += count;
    if (chosen > found) acted->skipped[Skip::unknown] = chosen - found;
    broker.when_committed([acted, done] { done(*acted); });
  };
  const State state = action == Action::replay_dead_letters ? State::ready : State::parked;
  start_walk(
      holder,
      {broker, holder.id(), state, {}, std::move(ids), apply, report, broker.store().next_id()});
}

std::vector<std::uint64_t> due_histogram(Holder& holder, const std::vector<WallTime>& bounds) {
  std::vector<std::int64_t> ranks;
  ranks.reserve(bounds.size());
  for (const WallTime bound : bounds) ranks.push_back(ticks(bound));
  return holder.scheduled().list().histogram(ranks);
}

}  // namespace waybill::broker
