#include "server/transaction_memory.h"

#include <algorithm>

namespace waybill::server {
namespace {

constexpr std::uint64_t kSmallTransactionBytes = 256U << 10U;

}  // namespace

TransactionMemory::Answer TransactionMemory::charge(std::uint64_t connection, std::uint64_t bytes,
                                                    std::uint64_t transaction_bytes, bool scarce) {
  // The last quarter is for small transactions, so that large ones cannot hold them up.
  const std::uint64_t shared =
      transaction_bytes <= kSmallTransactionBytes ? allowance_ : allowance_ / 4 * 3;
  if (scarce || total_ - turn_bytes_ + bytes > shared) {
    if (turn_ != 0 && turn_ != connection) return Answer::wait;
    // One transaction may always reach its own limit. Several on one connection cannot take turns.
    if (turn_bytes_ + bytes > std::max(allowance_, transaction_bytes)) return Answer::refused;
    turn_ = connection;
    turn_bytes_ += bytes;
  }
  total_ += bytes;
  held_[connection] += bytes;
  return Answer::granted;
}

void TransactionMemory::release(std::uint64_t connection, std::uint64_t bytes) {
  total_ -= bytes;
  if ((held_[connection] -= bytes) == 0) held_.erase(connection);
  if (turn_ != connection) return;
  turn_bytes_ -= std::min(bytes, turn_bytes_);
  if (turn_bytes_ == 0) turn_ = 0;
}

}  // namespace waybill::server
