#pragma once

#include <functional>
#include <optional>
#include <string>

#include "broker/settings.h"
#include "broker/types.h"

namespace waybill::broker {

/// A place in a walk over a vhost's queues or exchanges, in the order of their names. It stays good
/// from turn to turn, whatever is declared or deleted meanwhile.
class HolderWalk {
 public:
  /// Without a kind: the queues, and then the exchanges.
  explicit HolderWalk(std::optional<Kind> only = std::nullopt)
      : kind_(only.value_or(Kind::queue)), both_kinds_(!only) {}
  /// Over both kinds, from behind that one, which need not exist.
  HolderWalk(Kind kind, std::string after)
      : kind_(kind), both_kinds_(kind == Kind::queue), after_(std::move(after)) {}

  /// Null at the end. It counts its own work on the meter.
  [[nodiscard]] Holder* next(Vhost& vhost);

 private:
  Kind kind_;
  bool both_kinds_;
  std::optional<std::string> after_;
};

/// Starts a task that offers every queue and exchange.
void visit_in_slices(Vhost& vhost, std::function<void(Holder&)> visit);

}  // namespace waybill::broker
