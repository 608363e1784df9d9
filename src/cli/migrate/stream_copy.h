#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string_view>

#include "cli/migrate/ends.h"

namespace waybill::cli {

/// Copies one stream to a Waybill, each message to the offset that it has. It goes on from where
/// the target's stream ends, so nothing is copied twice.
class StreamCopy {
 public:
  explicit StreamCopy(Ends& ends) : ends_(ends) {}

  /// Copies what is there now. If the run follows, it stops after a second.
  void copy(const Holding& stream);

  /// Whether the target had all of it when `copy` last returned.
  [[nodiscard]] bool is_complete() const { return complete_; }

 private:
  struct Entry;
  class Reader;

  void find_targets_end(const Holding& stream);
  /// These are true if they have reached the end of the source.
  bool copy_and_flush(const Holding& stream, std::int64_t newest);
  bool copy_from(const Holding& stream, std::int64_t newest);
  /// Whether the target's messages are copies, as far as the last that both should have tells.
  bool check_agreement(const Holding& stream, const std::optional<Entry>& common);
  void send(const Holding& stream, const Entry& entry);
  void on_outcome(const Outcome& outcome);

  Ends& ends_;
  std::optional<std::int64_t> last_;  ///< The offset at which the target ends, unless it is empty.
  bool agrees_ = false;
  bool complete_ = false;
  std::string_view obstacle_;  ///< Why it cannot be copied, if so.
  std::atomic<bool> nacked_ = false;

  // These belong to the target's thread until a flush.
  bool target_is_empty_ = false;
  std::uint64_t copied_ = 0;
  std::uint64_t outlived_ = 0;  ///< The target has had these offsets, and dropped them.
};

}  // namespace waybill::cli
