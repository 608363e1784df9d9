#include "broker/timers/run_count.h"

#include <algorithm>

#include "broker/broker.h"
#include "broker/timers/recurring.h"

namespace waybill::broker {
namespace {

constexpr std::size_t kCountedRowsPerPage = 256;

}  // namespace

Progress RunCount::run() {
  Progress progress = Progress::more;
  do {
    broker_.meter().add(kNextRunWork);
    progress = step();
  } while (progress == Progress::more && !broker_.meter().slice_is_used());
  return progress;
}

Progress RunCount::step() {
  if (next_run_ <= until_) {
    ++runs_;
    next_run_ = recurrence_.next_after(next_run_);
    return is_over_limit() ? Progress::done : Progress::more;
  }
  Holder* holder = broker_.registry().find(holder_);
  if (holder == nullptr || holder->scheduled().recurring_count() == 0) return take_holder();
  if (!page_.rows.empty()) {
    return time_of(page_.rows.back().rank) <= until_ ? take_message(*holder) : take_holder();
  }
  if (page_.at_end) return take_holder();
  page_ = holder->scheduled().recurring_list().browse(page_.reached, kCountedRowsPerPage,
                                                      IfCold::defer);
  std::ranges::reverse(page_.rows);
  return page_.deferred ? Progress::waiting : Progress::more;
}

Progress RunCount::take_message(Holder& holder) {
  const Row& row = page_.rows.back();
  if (holder.scheduled().is_waiting(row)) {
    const auto message = read_head(holder.store(), row, IfCold::defer);
    if (!message) return Progress::waiting;
    broker_.meter().add(cost::kMove);
    if (const auto found = Recurrence::of(message->parsed().headers.value_or(amqp::Table()))) {
      recurrence_ = *found;
      next_run_ = time_of(row.rank);
    }
  }
  page_.rows.pop_back();
  return Progress::more;
}

Progress RunCount::take_holder() {
  page_ = {};
  holder_ = {};
  const auto vhost = broker_.vhosts().lower_bound(vhost_);
  if (vhost == broker_.vhosts().end()) return Progress::done;
  if (std::exchange(vhost_, vhost->first) != vhost->first) holders_ = HolderWalk();
  if (const Holder* holder = holders_.next(*vhost->second)) {
    holder_ = holder->id();
  } else {
    // The first name that sorts after it.
    vhost_ += '\0';
  }
  return Progress::more;
}

}  // namespace waybill::broker
