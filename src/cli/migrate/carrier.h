#pragma once

#include <cstdint>
#include <set>
#include <string_view>

#include "cli/migrate/queue_mover.h"

namespace waybill::cli {

/// Moves the messages of queues and delayed exchanges, by the best way that both ends have.
class Carrier {
 public:
  Carrier(Ends& ends, bool hands_over) : ends_(ends), hands_over_(hands_over) {}

  /// Whether it takes more than the ready messages of that holder.
  [[nodiscard]] bool hands_over(const Holding& holding) const {
    return hands_over_ && !refused_.contains(holding.key());
  }
  /// Why none of its messages can go; empty if some may.
  [[nodiscard]] std::string_view hindrance(const Holding& holding) const;

  /// Moves about `most`, or else all that can go.
  Moved carry(const Holding& holding, std::uint64_t most);

 private:
  Ends& ends_;
  bool hands_over_;
  std::set<HolderName> refused_;  ///< The source's user may not write to these.
};

}  // namespace waybill::cli
