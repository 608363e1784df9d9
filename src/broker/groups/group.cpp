#include "broker/groups/group.h"

namespace waybill::broker {

void Group::begin(GroupKey key, bool is_new) {
  key_ = key;
  away_ = 0;
  cursors_.fill({.has_more = !is_new});
  for (store::RowDeque& cached : ready_) cached.clear();
}

void Group::cache(Part part, const Row& entry) {
  store::RowDeque& cached = rows(part);
  cached.empty() || cached.back().place() < entry.place() ? cached.push_back(entry)
                                                          : cached.insert(entry);
  cursor(part).through = std::max(cursor(part).through, entry.id);
}

void Group::add_ready(Part part, const Row& entry, std::size_t rows_max) {
  // Those that have returned come in any order, so as many as may be are sorted together.
  cursor(part).has_more |= rows(part).size() >= (part == Part::ready ? rows_max : kGroupRowsMax);
  if (!has_more(part)) cache(part, entry);
}

void Group::put_back(Part part, const Row& entry) {
  if (rows(part).size() >= 2 * kGroupRowsMax) {
    rows(part) = {};
    cursor(part) = {.has_more = true};
  }
  if (knows(part, entry.id)) cache(part, entry);
}

Progress Group::count_away(const GroupIndex& index) {
  for (const Part part : {Part::held, Part::retrying}) {
    if (!has_more(part)) continue;
    const store::Page page = index.find(part, key_, read_through(part), kGroupRowsMax);
    away_ += page.rows.size();
    cursor(part) = {page.reached.id, !page.at_end};
    if (!page.at_end) return page.deferred ? Progress::waiting : Progress::more;
  }
  return Progress::done;
}

void Group::add_page(Part part, const store::Page& page) {
  if (rows(part).capacity() > 4 * page.rows.size()) rows(part) = {};
  for (const Row& entry : page.rows) cache(part, entry);
  if (!page.at_end) cursor(part).through = page.reached.id;
  cursor(part).has_more = !page.at_end;
}

}  // namespace waybill::broker
