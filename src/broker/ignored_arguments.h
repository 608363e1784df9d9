#pragma once

#include <cstddef>
#include <set>
#include <string>

#include "broker/holder.h"

namespace waybill::broker {

/// Whether an argument does nothing there, not even for an exchange's type.
[[nodiscard]] bool is_ignored_by(Kind kind, const Declaration& declaration,
                                 std::string_view argument);

/// Logs the arguments that have no effect, since clients count on RabbitMQ's taking any.
class IgnoredArguments {
 public:
  /// Clients make what is not stored in great numbers, so there each name is logged only once.
  void warn_of(const Holder& holder);

 private:
  static constexpr std::size_t kNamesMax = 64;

  [[nodiscard]] bool is_new(std::string_view name);

  std::set<std::string, std::less<>> names_;
};

}  // namespace waybill::broker
