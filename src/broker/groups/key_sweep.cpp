#include "broker/groups/key_sweep.h"

#include <algorithm>

#include "broker/broker.h"

namespace waybill::broker {
namespace {

constexpr std::size_t kSweptRows = 2048;

}  // namespace

KeySweep::KeySweep(Queue& queue, const GroupIndex& index, Turns& turns)
    : Task(Stage::background, queue.vhost().id()), queue_(queue), index_(index), turns_(turns) {}

void KeySweep::start(bool offers) {
  part_ = 0;
  after_ = {};
  offers_ = offers;
  held_keys_ = 0;
  queue_.broker().scheduler().wake(*this);
}

bool KeySweep::is_only_hold(GroupKey key) const {
  const bool is_passed = part_ > 0 || Place{key, store::kLastPlace.id} <= after_;
  return is_passed && !index_.has_any(Part::held, key);
}

bool KeySweep::is_wanted(Part part) const {
  if (part == Part::held) return queue_.parked().tally().count > 0;
  if (part == Part::retrying) return offers_ && turns_.remembers_all();
  return offers_ && queue_.ready().count > 0;
}

void KeySweep::visit(Part part, store::Page& page) {
  auto& rows = page.rows;
  after_ = page.reached;
  if (rows.empty()) return;
  after_ = std::max(after_, {rows.back().rank, store::kLastPlace.id});
  rows.erase(std::ranges::unique(rows, {}, &Row::rank).begin(), rows.end());
  if (part == Part::held) held_keys_ += rows.size();
  if (!offers_ || (is_out(part) && !turns_.remembers_all())) return;
  // The key that has waited longest goes first, as far as that is cheap to tell.
  std::ranges::sort(rows, {}, &Row::id);
  queue_.store().meter().add(rows.size() * cost::kLookUp);
  for (const Row& row : rows) is_out(part) ? turns_.remember(row.rank) : turns_.offer(row.rank);
}

Progress KeySweep::run() {
  store::Store& store = queue_.store();
  while (!is_done()) {
    // A long round is kept in messages, which the disk has to keep up with.
    if (turns_.round_size() > kSweptRows && store.congestion().exceeds(2)) return Progress::waiting;
    const Part part = kParts.at(part_);
    store::Page page{.at_end = true};
    if (is_wanted(part)) page = index_.list(part).browse(after_, kSweptRows, IfCold::defer);
    visit(part, page);
    if (page.at_end) {
      ++part_;
      after_ = {};
    } else if (page.deferred || store.meter().slice_is_used()) {
      return page.deferred ? Progress::waiting : Progress::more;
    }
  }
  if (offers_) turns_.set_all_known();
  // A get may be waiting.
  queue_.broker().scheduler().ask_for_turn_by(queue_.broker().now());
  return Progress::done;
}

}  // namespace waybill::broker
