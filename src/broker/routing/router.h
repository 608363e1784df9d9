#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/work.h"
#include "broker/routing/binding.h"
#include "broker/settings.h"
#include "wire/amqp091/table.h"

namespace waybill::broker {

inline constexpr std::string_view kConsistentHashType = "x-consistent-hash";
inline constexpr std::string_view kModulusHashType = "x-modulus-hash";
inline constexpr std::string_view kRandomType = "x-random";
inline constexpr std::string_view kLocalRandomType = "x-local-random";

/// The bindings of one exchange, arranged for its type. It does not own them.
class Router {
 public:
  virtual ~Router() = default;

  [[nodiscard]] virtual Result<> check(amqp::Table /*binding_arguments*/) const { return {}; }
  [[nodiscard]] virtual Result<> check_route(Kind /*destination*/,
                                             std::string_view /*routing_key*/) const {
    return {};
  }
  /// Whether it gives each message to just one of its destinations.
  [[nodiscard]] virtual bool shards() const { return false; }
  virtual void add(const Binding& binding) = 0;
  virtual void remove(const Binding& binding) = 0;

  /// Appends where a message goes, perhaps with repeats. Returns the work of finding that out.
  virtual Work match(std::string_view routing_key, amqp::Table headers, Matches& found) = 0;
};

/// Null for an unknown type.
[[nodiscard]] std::unique_ptr<Router> make_router(std::string_view type,
                                                  amqp::Table arguments = {});

[[nodiscard]] std::unique_ptr<Router> make_topic_router();
/// Whether some routing key matches both patterns.
[[nodiscard]] bool topics_overlap(std::string_view one, std::string_view other);
[[nodiscard]] std::unique_ptr<Router> make_headers_router();
/// Null unless it is one of the four types above.
[[nodiscard]] std::unique_ptr<Router> make_sharding_router(std::string_view type);

}  // namespace waybill::broker
