#pragma once

#include "store/journal.h"

namespace waybill::store {

/// Empties lists: their messages are hidden at once, and removed in slices.
class Sweeper {
 public:
  Sweeper(State& state, Journal& journal) : state_(state), journal_(journal) {}

  /// See `Store::purge` and `Store::close`.
  void purge(List& list);
  void close(List& list);

  /// Removes a slice of what is hidden. True if there is more to do at once.
  [[nodiscard]] bool sweep();

 private:
  void hide(List& list, MessageId first_id);
  /// False if it has to wait for the disk.
  [[nodiscard]] bool sweep_page(List& list);

  State& state_;
  Journal& journal_;
};

}  // namespace waybill::store
