#include "links/leaving_links.h"

namespace waybill::links {
namespace {

/// One that takes longer cannot reach its source, which is often why it is replaced.
constexpr std::chrono::milliseconds kPredecessorTimeout{3000};

}  // namespace

void LeavingLinks::stop(std::unique_ptr<Link> link, const Link* successor) {
  Place& place = by_label_[link->label()];
  std::erase(place.waiting, link.get());
  link->stop(successor, [this, label = link->label()] {
    ended_.push_back(label);
    scheduler_.wake(*this);
  });
  place.leaving.push_back(std::move(link));
}

void LeavingLinks::start(Link& link) {
  const auto found = by_label_.find(link.label());
  if (found == by_label_.end()) return link.start();
  found->second.waiting.push_back(&link);
  link.start(kPredecessorTimeout);
}

Progress LeavingLinks::run() {
  for (const std::string& label : std::exchange(ended_, {})) {
    const auto found = by_label_.find(label);
    if (found == by_label_.end()) continue;
    Place& place = found->second;
    std::erase_if(place.leaving, [](const auto& link) { return link->has_ended(); });
    if (!place.leaving.empty()) continue;
    for (Link* link : place.waiting) link->start();
    by_label_.erase(found);
  }
  return Progress::done;
}

}  // namespace waybill::links
