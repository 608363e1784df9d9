#pragma once

#include <cstdint>
#include <map>

#include "base/ledger.h"
#include "session/types.h"

namespace waybill::session {

/// The memory that all open transactions hold, by session.
///
/// They share one allowance. Past it, one session at a time may take a second, so that it can
/// reach its commit and free what it holds. The turn is a session's and not a link's, because
/// a link that waits holds up the input behind it.
class TransactionMemory {
 public:
  explicit TransactionMemory(Ledger& ledger)
      : allowance_(ledger.limit(Account::transactions)),
        total_(ledger.charge(Account::transactions, 0)) {}

  /// Asks for `bytes` more, for a transaction that then holds `transaction_bytes`. While memory is
  /// `scarce`, nothing is shared.
  [[nodiscard]] Admission charge(std::uint64_t session, std::uint64_t bytes,
                                 std::uint64_t transaction_bytes, bool scarce);
  void release(std::uint64_t session, std::uint64_t bytes);

  [[nodiscard]] bool is_held_by(std::uint64_t session) const { return held_.contains(session); }

 private:
  std::uint64_t allowance_;
  Ledger::Charge total_;
  std::map<std::uint64_t, std::uint64_t> held_;
  std::uint64_t turn_ = 0;        ///< The session that has it, or 0.
  std::uint64_t turn_bytes_ = 0;  ///< What that one has taken in its turn and still holds.
};

}  // namespace waybill::session
