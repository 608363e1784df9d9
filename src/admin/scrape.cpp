#include "admin/scrape.h"

#include <algorithm>
#include <array>

#include "admin/refusal.h"

namespace waybill::admin {
namespace {

constexpr std::array<std::string_view, 3> kScrapeEndpoints{"aggregated", "per-object", "detailed"};

}  // namespace

Scrape::Scrape(const http::Request& request) {
  const std::vector<std::string>& path = request.path;
  if (path.empty() || path.size() > 2 || path[0] != "metrics") throw not_found();
  if (path.size() == 2) {
    const auto* found = std::ranges::find(kScrapeEndpoints, path[1]);
    if (found == kScrapeEndpoints.end()) throw not_found();
    detail_ = static_cast<Detail>(found - kScrapeEndpoints.begin());
  }
  if (request.method != "GET") throw Refusal(405, "method_not_allowed", "the path takes only GET");
  for (const auto& [name, value] : request.query) {
    if (name == "family") families_.insert(value);
    if (name == "family" && value == "queue_metrics") families_.insert("queue_consumer_count");
    if (name == "vhost") vhosts_.insert(value);
  }
}

std::string_view Scrape::endpoint() const {
  return kScrapeEndpoints[static_cast<std::size_t>(detail_)];
}

}  // namespace waybill::admin
