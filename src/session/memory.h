#pragma once

#include <cstdint>
#include <string_view>

#include "base/ledger.h"
#include "session/limits.h"
#include "session/transaction_memory.h"
#include "session/types.h"
#include "store/congestion.h"

namespace waybill::session {

/// How long a client may hold memory that others wait for, without moving.
inline constexpr auto kStallTimeout = std::chrono::seconds(5);

/// Decides who may take memory, from the ledger and from what the process is measured to use.
class Memory {
 public:
  static constexpr std::uint64_t kLargeMessageBytes = 1U << 20U;
  /// A session may always send one message of this size, so that no other can hold it up.
  static constexpr std::uint64_t kAssuredMessageBytes = 16U << 10U;

  /// What a session holds already, when it asks for more.
  struct Holdings {
    std::uint64_t messages = 0;  ///< That are still arriving.
    bool transaction = false;
  };

  /// `now` follows the time of the turn.
  Memory(Ledger& ledger, const Limits& limits, const store::Congestion& congestion,
         const SteadyTime& now);

  [[nodiscard]] Ledger& ledger() const { return ledger_; }
  [[nodiscard]] TransactionMemory& transactions() { return transactions_; }

  void set_measured(std::uint64_t bytes);
  /// The memory alarm.
  [[nodiscard]] bool is_low() const { return measured_bytes_ > bytes_max_; }
  /// Whether the alarm is on, or a message has lately had to wait because memory-max had no room.
  [[nodiscard]] bool is_short() const { return is_low() || now_ < short_until_; }
  /// Whether some message or frame has lately had to wait for others to arrive.
  [[nodiscard]] bool is_contended() const { return now_ < contended_until_; }
  void note_contended() { contended_until_ = now_ + kWaitCountsFor; }

  /// Messages take turns to arrive, so that together they fit. A session that is sending one cannot
  /// wait, since the rest of that may come behind this one.
  [[nodiscard]] Admission admit_message(std::uint64_t bytes, Holdings holdings);
  /// For more of a message whose size was not known. Where there is no room, the one that asked
  /// first goes on alone, so that they never all wait for each other.
  [[nodiscard]] Admission admit_growth(const void* message, std::uint64_t bytes, Holdings holdings);
  /// Call when such a message is over.
  void end_growth(const void* message) {
    if (overdrawn_by_ == message) overdrawn_by_ = nullptr;
  }
  /// For a message that was admitted: as it starts, as its bytes come, and when it is over.
  void add_message(std::uint64_t bytes);
  void note_arrived(std::uint64_t bytes) { missing_bytes_ -= bytes; }
  void remove_message(std::uint64_t bytes);

  /// For a new queue, exchange, binding, consumer or channel, with `bytes` of names and arguments.
  /// During an alarm they share a small reserve, so that a short one harms nobody.
  [[nodiscard]] Result<> admit_object(std::string_view what, std::uint64_t bytes);

 private:
  /// Longer than the time between two tries of whoever waits.
  static constexpr auto kWaitCountsFor = std::chrono::seconds(2);

  [[nodiscard]] bool has_room_for(std::uint64_t bytes) const;
  [[nodiscard]] bool is_turn_of(std::uint64_t bytes) const;
  [[nodiscard]] bool will_have_more_room(Holdings holdings) const;
  [[nodiscard]] std::uint64_t weight_of(std::uint64_t bytes) const;

  Ledger& ledger_;
  const store::Congestion& congestion_;
  const SteadyTime& now_;
  std::uint64_t bytes_max_;
  std::uint64_t share_bytes_;  ///< Of arriving messages.
  TransactionMemory transactions_;
  Ledger::Charge arriving_;
  std::uint64_t measured_bytes_ = 0;
  std::uint64_t missing_bytes_ = 0;  ///< Admitted, but not yet there to be measured.
  std::uint64_t large_weight_ = 0;
  std::uint64_t small_weight_ = 0;
  std::uint64_t reserve_used_bytes_ = 0;
  const void* overdrawn_by_ = nullptr;
  SteadyTime short_until_;
  SteadyTime contended_until_;
};

}  // namespace waybill::session
