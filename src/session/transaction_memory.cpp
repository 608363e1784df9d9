#include "session/transaction_memory.h"

#include <algorithm>

namespace waybill::session {
namespace {

constexpr std::uint64_t kSmallTransactionBytes = 256U << 10U;

}  // namespace

Admission TransactionMemory::charge(std::uint64_t session, std::uint64_t bytes,
                                    std::uint64_t transaction_bytes, bool scarce) {
  // The last quarter is for small transactions, so that large ones cannot hold them up.
  const std::uint64_t shared =
      transaction_bytes <= kSmallTransactionBytes ? allowance_ : allowance_ / 4 * 3;
  if (scarce || total_.amount() - turn_bytes_ + bytes > shared) {
    if (turn_ != 0 && turn_ != session) return Admission::later;
    // One transaction may always reach its own limit. Several on one session cannot take turns.
    if (turn_bytes_ + bytes > std::max(allowance_, transaction_bytes)) return Admission::refused;
    turn_ = session;
    turn_bytes_ += bytes;
  }
  total_.resize(total_.amount() + bytes);
  held_[session] += bytes;
  return Admission::admitted;
}

void TransactionMemory::release(std::uint64_t session, std::uint64_t bytes) {
  total_.resize(total_.amount() - bytes);
  if ((held_[session] -= bytes) == 0) held_.erase(session);
  if (turn_ != session) return;
  turn_bytes_ -= std::min(bytes, turn_bytes_);
  if (turn_bytes_ == 0) turn_ = 0;
}

}  // namespace waybill::session
