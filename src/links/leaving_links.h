#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "links/link.h"

namespace waybill::links {

/// Keeps links that have been stopped until they have ended. A new link in the same place waits a
/// little for that, so that the old one does not delete what the new one has declared.
class LeavingLinks final : private broker::Task {
 public:
  explicit LeavingLinks(broker::Scheduler& scheduler)
      : Task(broker::Stage::background, {}), scheduler_(scheduler) {}

  /// See `Link::stop`.
  void stop(std::unique_ptr<Link> link, const Link* successor);
  /// Starts it at once, or when those with its label have ended.
  void start(Link& link);

 private:
  struct Place {
    std::vector<std::unique_ptr<Link>> leaving;
    std::vector<Link*> waiting;
  };

  [[nodiscard]] Progress run() override;

  broker::Scheduler& scheduler_;
  std::map<std::string, Place> by_label_;
  std::vector<std::string> ended_;
};

}  // namespace waybill::links
