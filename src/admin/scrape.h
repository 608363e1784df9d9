#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "net/http/message.h"

namespace waybill::admin {

/// What a request to the metrics listener asks for.
class Scrape {
 public:
  enum class Detail : std::uint8_t { aggregated, per_object, detailed };

  /// Throws a `Refusal` for any other path or method.
  explicit Scrape(const http::Request& request);
  explicit Scrape(Detail detail) : detail_(detail) {}

  [[nodiscard]] Detail detail() const { return detail_; }
  /// The label `rabbitmq_endpoint`.
  [[nodiscard]] std::string_view endpoint() const;
  /// Of the series that have a family.
  [[nodiscard]] std::string_view prefix() const {
    return detail_ == Detail::detailed ? "rabbitmq_detailed_" : "rabbitmq_";
  }
  [[nodiscard]] bool wants_family(std::string_view family) const {
    return detail_ != Detail::detailed || families_.contains(family);
  }
  [[nodiscard]] bool wants_vhost(std::string_view vhost) const {
    return detail_ != Detail::detailed || vhosts_.empty() || vhosts_.contains(vhost);
  }

 private:
  Detail detail_ = Detail::aggregated;
  std::set<std::string, std::less<>> families_;
  std::set<std::string, std::less<>> vhosts_;
};

}  // namespace waybill::admin
