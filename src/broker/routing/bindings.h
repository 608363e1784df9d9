#pragma once

#include "broker/routing/binding.h"
#include "wire/amqp091/table.h"

namespace waybill::broker {

/// Ties exchanges to their destinations, and keeps the catalog in step.
class Bindings {
 public:
  /// Binding twice is the same as once, and unbinding what is not bound is no error.
  [[nodiscard]] static Result<> bind(Exchange& source, Holder& destination,
                                     std::string_view routing_key, amqp::Table arguments);
  /// Also deletes an auto-delete exchange with its last binding.
  static void unbind(Exchange& source, Holder& destination, std::string_view routing_key,
                     amqp::Table arguments);
  [[nodiscard]] static bool exists(Exchange& source, Holder& destination,
                                   std::string_view routing_key, amqp::Table arguments);

  /// For a binding that the catalog has. Null if it is there already.
  static const Binding* link(Binding binding);
  /// Removes one binding to or from a holder that is deleted. False if it has none left.
  static bool unlink_any(Holder& holder);

 private:
  static void unlink(const Binding& binding);
};

}  // namespace waybill::broker
