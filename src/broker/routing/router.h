#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/work.h"
#include "broker/routing/binding.h"
#include "wire/amqp091/table.h"

namespace waybill::broker {

/// The bindings of one exchange, arranged for its type. It does not own them.
class Router {
 public:
  virtual ~Router() = default;

  [[nodiscard]] virtual Result<> check(amqp::Table /*binding_arguments*/) const { return {}; }
  virtual void add(const Binding& binding) = 0;
  virtual void remove(const Binding& binding) = 0;

  /// Appends where a message goes, perhaps with repeats. Returns the work of finding that out.
  virtual Work match(std::string_view routing_key, amqp::Table headers, Matches& found) = 0;
};

/// Null for an unknown type.
[[nodiscard]] std::unique_ptr<Router> make_router(std::string_view type);

[[nodiscard]] std::unique_ptr<Router> make_topic_router();
[[nodiscard]] std::unique_ptr<Router> make_headers_router();

}  // namespace waybill::broker
