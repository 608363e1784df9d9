#pragma once

#include <string_view>

#include "store/log.h"
#include "store/state.h"

namespace waybill::store {

/// Makes a change to the state, and writes the record that makes it again after a restart.
class Journal {
 public:
  Journal(State& state, Log& log) : state_(state), log_(log) {}

  /// For a change that the caller has made. Returns where the payload is.
  Log::Room append(RecordType type, std::string_view payload);

  /// With `purged`, the list has stopped counting the message already.
  void remove(List& list, const Row& row, Standing standing, bool purged = false) {
    const Removal removal{list.id(),      row.id, segment_of(row.offset), row.record_bytes,
                          row.body_bytes, 1,      purged ? 1U : 0U,       segment_of(row.body)};
    state_.remove(list, removal, standing);
    if (row.has_body_apart()) state_.release_body(row);
    if (row.durable()) append_removal(removal, row.offset);
  }

  void set_attempts(MessageId id, std::uint64_t count);
  /// Gives a message a count of attempts, of 0 if it has none, to show that it has been taken.
  void mark_taken(MessageId id) {
    if (!state_.attempts.contains(id)) set_attempts(id, 0);
  }
  /// For a clean stop.
  void mark_picked() {
    for (const MessageId id : state_.lists.picked()) mark_taken(id);
  }

  /// An empty value removes the name.
  void define(std::string_view name, std::string_view value);
  /// Where the last change to the catalog ends.
  [[nodiscard]] Offset catalog_end() const { return catalog_end_; }
  void set_catalog_end(Offset end) { catalog_end_ = end; }

 private:
  void append_removal(const Removal& removal, Offset message);

  State& state_;
  Log& log_;
  Offset catalog_end_{};
  Removal last_removal_;
  Log::Room last_removal_room_;
};

}  // namespace waybill::store
