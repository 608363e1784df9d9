#pragma once

#include <cstdint>
#include <map>

namespace waybill::server {

/// The memory that all open transactions hold, by connection.
///
/// They share one allowance. Past it, one connection at a time may take a second, so that it can
/// reach its commit and free what it holds. The turn is a connection's and not a channel's, because
/// a channel that waits holds up the frames behind it.
class TransactionMemory {
 public:
  enum class Answer : std::uint8_t { granted, wait, refused };

  explicit TransactionMemory(std::uint64_t allowance_bytes) : allowance_(allowance_bytes) {}

  /// Asks for `bytes` more, for a transaction that then holds `transaction_bytes`. While memory is
  /// `scarce`, nothing is shared.
  [[nodiscard]] Answer charge(std::uint64_t connection, std::uint64_t bytes,
                              std::uint64_t transaction_bytes, bool scarce);
  void release(std::uint64_t connection, std::uint64_t bytes);

  [[nodiscard]] bool is_held_by(std::uint64_t connection) const {
    return held_.contains(connection);
  }

 private:
  std::uint64_t allowance_;
  std::uint64_t total_ = 0;
  std::map<std::uint64_t, std::uint64_t> held_;
  std::uint64_t turn_ = 0;        ///< The connection that has it, or 0.
  std::uint64_t turn_bytes_ = 0;  ///< What that one has taken in its turn and still holds.
};

}  // namespace waybill::server
