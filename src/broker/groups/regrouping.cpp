#include "broker/groups/regrouping.h"

#include "broker/broker.h"

namespace waybill::broker {
namespace {

constexpr std::size_t kRegroupedRows = 512;
constexpr Work kFirstRegroupingSlice = 40'000;
/// An entry of the index takes as long to make as a moved message of three times its size.
constexpr std::uint64_t kEntryWeight = 3;

}  // namespace

Regrouping::Regrouping(Queue& queue, Visit visit, std::function<void()> on_done)
    : Task(Stage::background, queue.vhost().id()),
      queue_(queue),
      visit_(std::move(visit)),
      on_done_(std::move(on_done)) {}

void Regrouping::start() {
  end_id_ = queue_.store().next_id();
  const WorkMeter::Slice slice(queue_.store().meter(), kFirstRegroupingSlice);
  if (run() != Progress::done) queue_.broker().scheduler().wake(*this, Scheduler::Size::lengthy);
}

store::List* Regrouping::current_list() const {
  if (list_ >= 2) return queue_.lanes()[list_ - 2];
  return queue_.store().find_list(queue_.list_id(list_ == 0 ? Area::scheduled : Area::parked));
}

Progress Regrouping::read_page(const store::List& list) {
  store::Store& store = queue_.store();
  const store::Page page = list.browse_all(after_, kRegroupedRows, IfCold::defer);
  const bool is_scheduled = area_of(list.id()) == Area::scheduled;
  for (std::span rows(page.rows); !rows.empty(); rows = rows.subspan(1)) {
    const Row& row = rows.front();
    if (row.id >= end_id_ && !is_scheduled) return Progress::done;
    // A delayed message joins its key only when it is due.
    if (row.id < end_id_ && (!is_scheduled || row.stamp != 0)) {
      const auto message = read_head(store, row, IfCold::defer);
      if (!message) {
        store.contents().read_ahead(rows, false);
        return Progress::waiting;
      }
      store.meter().add(cost::kMessage + cost::bytes(message->properties.size()));
      visit_(row, *message, list.taken().count > 0 && !list.is_waiting(row));
    }
    after_ = row.place();
  }
  after_ = page.reached;
  if (page.at_end) return Progress::done;
  return page.deferred ? Progress::waiting : Progress::more;
}

Progress Regrouping::run() {
  while (list_ < 2 + queue_.lanes().size()) {
    const store::List* list = current_list();
    Progress progress = Progress::done;
    const auto read = [&] {
      progress = read_page(*list);
      return progress != Progress::waiting;
    };
    const bool is_empty = list == nullptr || list->waiting().count + list->taken().count == 0;
    if (!is_empty && !queue_.broker().moves().attempt(read, kEntryWeight)) return Progress::waiting;
    if (progress == Progress::done) {
      ++list_;
      after_ = {};
    }
    if (!is_empty && queue_.store().meter().slice_is_used()) return Progress::more;
  }
  end_id_ = {};
  on_done_();
  return Progress::done;
}

}  // namespace waybill::broker
