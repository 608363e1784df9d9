#include "broker/history/sampler.h"

#include <algorithm>

#include "broker/vhost.h"

namespace waybill::broker {
namespace {

Second second_of(WallTime time) {
  return floor<std::chrono::seconds>(time).time_since_epoch().count();
}

Reading without_lengths(const Reading& reading) { return reading - reading.lengths(); }

}  // namespace

Reading Sampler::Record::change() const {
  Reading change = Reading::of(holder_);
  for (std::size_t at = 0; at < kFigures; ++at) {
    std::int64_t& value = change.values[at];
    value = static_cast<std::int32_t>(static_cast<std::uint32_t>(value) - recorded_[at]);
  }
  return change;
}

void Sampler::Record::advance(const Reading& change) {
  for (std::size_t at = 0; at < kFigures; ++at) {
    recorded_[at] += static_cast<std::uint32_t>(change.values[at]);
  }
}

Sampler::Sampler(const Counters& totals, Scheduler& scheduler, WorkMeter& meter,
                 WallTime started_at, std::uint64_t bytes_max)
    : Task(Stage::background, {}),
      counters_(totals),
      scheduler_(scheduler),
      meter_(meter),
      started_at_(started_at),
      second_(second_of(started_at)),
      archive_(scheduler, meter, bytes_max) {}

void Sampler::set_time(Duration uptime) {
  const WallTime now = started_at_ + uptime;
  const Second second = second_of(now);
  span_ = now.time_since_epoch() - std::chrono::seconds(second - kRateSeconds);
  if (second == second_) return;
  add_to_totals(second_, Reading::of(counters_) - without_lengths(totals_.latest));
  second_ = second;
  archive_.set_time(second);
  if (!is_scheduled() && begin_round()) scheduler_.wake(*this);
}

Sampler::Record& Sampler::record_of(Holder& holder) {
  if (!holder.history_) holder.history_ = std::make_unique<Record>(holder, archive_);
  return *holder.history_;
}

Sampler::Sum& Sampler::sum_of(Vhost& vhost) {
  if (!vhost.history_) vhost.history_ = std::make_unique<Sum>(archive_);
  return *vhost.history_;
}

void Sampler::on_added(Holder& holder) {
  const Reading found = Reading::of(holder);
  if (found == Reading()) return;
  record_of(holder).advance(found);
  sum_of(holder.vhost()).latest_ += found;
  totals_.latest += found;
}

[[gnu::noinline]] void Sampler::on_changing(Holder& holder) {
  if (holder.deleted()) return;
  Record& record = record_of(holder);
  // Thinning is left to the task, since one publish may come by here for any number of queues.
  close(record);
  record.open_ = second_;
  if (!record.is_linked()) open_.push_back(record);
}

void Sampler::on_deleted(Holder& holder) {
  if (!holder.history_) return;
  Record& record = *holder.history_;
  record.open_ = record.open_.value_or(second_);
  close(record);
  add_to_sums(holder, second_, Reading() - Reading::of(holder).lengths());
  // The vhost may go with its last queue.
  flush_pending();
  holder.history_.reset();
}

void Sampler::close(Record& record) {
  if (!record.open_) return;
  const Second second = *std::exchange(record.open_, std::nullopt);
  const Reading change = record.change();
  record.advance(change);
  record.entry_.add(second, change);
  add_to_sums(record.holder_, second, change);
  meter_.add(cost::kLookUp);
}

void Sampler::add_to_sums(const Holder& holder, Second second, const Reading& change) {
  if (holder.kind() != Kind::queue) return;
  Sum* sum = &sum_of(holder.vhost());
  if (sum != pending_.sum || second != pending_.second) flush_pending();
  pending_ = {sum, second, pending_.change + change};
}

void Sampler::flush_pending() {
  const auto [sum, second, change] = std::exchange(pending_, {});
  if (sum == nullptr) return;
  sum->latest_ += change;
  sum->entry_.add(second, change);
  sum->entry_.make_room();
  add_to_totals(second, change.lengths());
  meter_.add(cost::kLookUp);
}

void Sampler::add_to_totals(Second second, const Reading& change) {
  if (change == Reading()) return;
  totals_.latest += change;
  totals_.changes.add(second, change);
  if (totals_.changes.is_full()) meter_.add(totals_.changes.thin(second_, Archive::kAllowanceMax));
}

bool Sampler::begin_round() {
  round_ = second_;
  due_.swap(open_);
  if (due_.empty()) summed_until_ = second_;
  return !due_.empty();
}

Progress Sampler::run() {
  while (!due_.empty()) {
    Record& record = due_.front();
    due_.pop_front();
    if (record.open_ == second_) {
      open_.push_back(record);
    } else {
      close(record);
    }
    record.entry_.make_room();
    meter_.add(cost::kLookUp);
    if (meter_.slice_is_used()) return Progress::more;
  }
  summed_until_ = round_;
  return round_ != second_ && begin_round() ? Progress::more : Progress::done;
}

Reading Sampler::trend_of(const Holder& holder) const {
  const Record* record = holder.history_.get();
  if (record == nullptr) return {};
  const Second from = second_ - kRateSeconds;
  const Reading recorded = record->entry_.timeline().since(from);
  return record->open_ >= from ? recorded + record->change() : recorded;
}

Reading Sampler::trend_of_totals() const {
  const Reading recorded = totals_.changes.since(second_ - kRateSeconds);
  return without_lengths(recorded + Reading::of(counters_) - totals_.latest);
}

Second Sampler::first_second() const {
  return std::max(second_of(started_at_), second_ - kKeptSeconds);
}

History Sampler::history_of(const Holder& holder) const {
  History history{Reading::of(holder)};
  if (const Record* record = holder.history_.get()) {
    history.changes = record->entry_.timeline();
    history.changes.add(record->open_.value_or(second_), record->change());
  }
  return history;
}

History Sampler::history_of(const Vhost& vhost) {
  flush_pending();
  const Sum* sum = vhost.history_.get();
  return sum != nullptr ? History{sum->latest_, sum->entry_.timeline()} : History();
}

History Sampler::history_of_totals() {
  flush_pending();
  return totals_;
}

}  // namespace waybill::broker
