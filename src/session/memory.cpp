#include "session/memory.h"

#include <algorithm>

namespace waybill::session {
namespace {

/// About what a queue takes beside its name and arguments. Other objects take less.
constexpr std::uint64_t kObjectBytes = 2U << 10U;

}  // namespace

Memory::Memory(Ledger& ledger, const Limits& limits, const store::Congestion& congestion,
               const SteadyTime& now)
    : ledger_(ledger),
      congestion_(congestion),
      now_(now),
      bytes_max_(limits.memory_bytes_max),
      share_bytes_(ledger.limit(Account::arriving)),
      transactions_(ledger),
      arriving_(ledger.charge(Account::arriving, 0)) {}

void Memory::set_measured(std::uint64_t bytes) {
  measured_bytes_ = bytes;
  if (!is_low()) reserve_used_bytes_ = 0;
}

/// One that is larger than the share arrives alone of its kind, but leaves room for smaller ones.
std::uint64_t Memory::weight_of(std::uint64_t bytes) const {
  return std::min(bytes, (share_bytes_ / 2) + 1);
}

bool Memory::has_room_for(std::uint64_t bytes) const {
  const std::uint64_t counted = ledger_.memory_bytes() + congestion_.bytes_in_transit();
  return std::max(measured_bytes_ + missing_bytes_, counted) + bytes <= bytes_max_;
}

bool Memory::is_turn_of(std::uint64_t bytes) const {
  if (bytes >= kLargeMessageBytes) return large_weight_ + weight_of(bytes) <= share_bytes_;
  return small_weight_ == 0 || small_weight_ + bytes <= share_bytes_ / 2;
}

/// Whether much is held that will be given back, or can be taken back. A session with a transaction
/// does not wait for other transactions, which may be waiting for it.
bool Memory::will_have_more_room(Holdings holdings) const {
  return large_weight_ > 0 || ledger_.room(Account::output) == 0 ||
         (!holdings.transaction && ledger_.used(Account::transactions) > share_bytes_);
}

Admission Memory::admit_message(std::uint64_t bytes, Holdings holdings) {
  const bool large = bytes >= kLargeMessageBytes;
  if (holdings.messages > 0) {
    // The other accounts may fill up later, and cannot refuse as much.
    const bool fits = has_room_for(bytes) && arriving_.amount() + bytes <= bytes_max_ / 5 * 4;
    return fits || (!large && is_turn_of(bytes)) ? Admission::admitted : Admission::refused;
  }
  if (bytes <= kAssuredMessageBytes) return Admission::admitted;
  if (!is_turn_of(bytes)) {
    note_contended();
    return Admission::later;
  }
  if (!large) return Admission::admitted;
  const bool fits = has_room_for(bytes);
  if ((!fits || weight_of(bytes) < bytes) && congestion_.bytes_in_transit() > share_bytes_) {
    return Admission::later;
  }
  // Whatever the limit, one message of any size gets through.
  if (fits || !will_have_more_room(holdings)) return Admission::admitted;
  short_until_ = now_ + kWaitCountsFor;
  return Admission::later;
}

void Memory::add_message(std::uint64_t bytes) {
  (bytes >= kLargeMessageBytes ? large_weight_ : small_weight_) += weight_of(bytes);
  missing_bytes_ += bytes;
  arriving_.resize(arriving_.amount() + bytes);
}

void Memory::remove_message(std::uint64_t bytes) {
  (bytes >= kLargeMessageBytes ? large_weight_ : small_weight_) -= weight_of(bytes);
  arriving_.resize(arriving_.amount() - bytes);
}

Admission Memory::admit_growth(const void* message, std::uint64_t bytes, Holdings holdings) {
  if (arriving_.amount() + bytes <= share_bytes_ && has_room_for(bytes)) return Admission::admitted;
  if (overdrawn_by_ == nullptr) overdrawn_by_ = message;
  if (overdrawn_by_ == message) return Admission::admitted;
  note_contended();
  if (holdings.messages <= 1) return Admission::later;
  const bool fits = has_room_for(bytes) && arriving_.amount() + bytes <= bytes_max_ / 4;
  return fits ? Admission::admitted : Admission::refused;
}

Result<> Memory::admit_object(std::string_view what, std::uint64_t bytes) {
  if (!is_low()) return {};
  if (reserve_used_bytes_ + kObjectBytes + bytes > bytes_max_ / 64) {
    return fail(Fault::exhausted, "no new {} can be made while the broker is over memory-max",
                what);
  }
  reserve_used_bytes_ += kObjectBytes + bytes;
  return {};
}

}  // namespace waybill::session
