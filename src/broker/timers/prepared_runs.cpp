#include "broker/timers/prepared_runs.h"

#include "broker/broker.h"

namespace waybill::broker {
namespace {

constexpr Duration kPrepareAhead = std::chrono::milliseconds(50);
constexpr std::uint64_t kCrowdMin = 64;
constexpr std::size_t kExpectedMax = 1024;
constexpr std::size_t kPreparedBytesMax = 2U << 20U;
constexpr std::size_t kPreparedRowsPerPage = 64;

}  // namespace

void PreparedRuns::expect(const Holder& holder, WallTime due) {
  if (holder.scheduled().recurring_count() < kCrowdMin || due <= broker_.now()) return;
  const auto [entry, is_new] = expected_.emplace(due, holder.id());
  if (is_new && entry == expected_.begin()) reached_ = {};
  if (expected_.size() > kExpectedMax) expected_.erase(std::prev(expected_.end()));
  broker_.scheduler().wake_by(*this, due - kPrepareAhead);
}

const PreparedRuns::Prepared* PreparedRuns::find(MessageId id) const {
  const auto found = prepared_.find(id);
  return found != prepared_.end() ? &found->second : nullptr;
}

Progress PreparedRuns::run() {
  const WallTime now = broker_.now();
  if (bytes_ > 0 && last_due_ + kPrepareAhead <= now) {
    broker_.meter().add(prepared_.size() * cost::kRow);
    prepared_ = {};
    bytes_ = 0;
  }
  while (!expected_.empty() && expected_.begin()->first - kPrepareAhead <= now) {
    const auto [due, id] = *expected_.begin();
    broker_.meter().add(cost::kLookUp);
    Holder* holder = due > now ? broker_.registry().find(id) : nullptr;
    const Progress progress = holder != nullptr ? prepare_some(*holder, due) : Progress::done;
    if (progress == Progress::waiting) return progress;
    if (progress == Progress::done) {
      expected_.erase(expected_.begin());
      reached_ = {};
    }
    if (broker_.meter().slice_is_used()) return Progress::more;
  }
  Scheduler& scheduler = broker_.scheduler();
  if (!expected_.empty()) scheduler.wake_by(*this, expected_.begin()->first - kPrepareAhead);
  if (bytes_ > 0) scheduler.wake_by(*this, last_due_ + kPrepareAhead);
  return Progress::done;
}

Progress PreparedRuns::prepare_some(Holder& holder, WallTime due) {
  const store::Page page =
      holder.scheduled().recurring_list().browse(reached_, kPreparedRowsPerPage, IfCold::defer);
  for (std::size_t at = 0; at < page.rows.size(); ++at) {
    const Row& row = page.rows[at];
    if (row.rank > ticks(due) || bytes_ >= kPreparedBytesMax) return Progress::done;
    if (!prepare(row)) {
      holder.store().contents().read_ahead(std::span(page.rows).subspan(at), false);
      return Progress::waiting;
    }
    reached_ = row.place();
    if (broker_.meter().slice_is_used()) return Progress::more;
  }
  reached_ = page.reached;
  return page.at_end ? Progress::done : page.deferred ? Progress::waiting : Progress::more;
}

bool PreparedRuns::prepare(const Row& row) {
  broker_.meter().add(cost::kRow);
  if (prepared_.contains(row.id)) return true;
  const store::Content content = broker_.store().contents().read_head(row, IfCold::defer);
  if (content.state != store::Content::State::sound) {
    return content.state == store::Content::State::damaged;
  }
  auto run = plan_run(broker_, row, Message::decode(content, row));
  if (!run) return true;
  bytes_ += (2 * sizeof(Prepared)) + row.record_bytes + run->properties.size();
  last_due_ = std::max(last_due_, time_of(row.rank));
  prepared_[row.id] = {std::string(content.head), std::string(content.body), std::move(*run)};
  return true;
}

}  // namespace waybill::broker
