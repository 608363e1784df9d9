#pragma once

#include <chrono>
#include <cstdint>

#include "base/ledger.h"
#include "net/http/message.h"

namespace waybill::http {

/// The memory that one request has taken from `Account::http`. Ask before allocating. One thread at
/// a time may use it.
class Reservation {
 public:
  /// A request always gets this much, so that large ones cannot lock out small ones. The limit on
  /// connections bounds the sum.
  static constexpr std::uint64_t kAssuredBytes = 192U << 10U;
  static constexpr auto kWaitMax = std::chrono::seconds(2);
  static constexpr auto kRetryEvery = std::chrono::milliseconds(10);

  /// `beside` is what the same request holds by another reservation.
  explicit Reservation(Ledger& ledger, std::uint64_t beside = 0)
      : ledger_(ledger), beside_(beside), charge_(ledger.charge(Account::http, 0)) {}

  [[nodiscard]] std::uint64_t bytes() const { return charge_.amount(); }

  /// Never waits.
  [[nodiscard]] bool try_grow(std::uint64_t more);
  /// Blocks for up to `kWaitMax`, and then throws `refusal`.
  void grow(std::uint64_t more);
  void shrink(std::uint64_t less) { charge_.resize(bytes() - less); }

  /// Whether there would be room if no other request were being served.
  [[nodiscard]] bool could_grow(std::uint64_t more) const;
  /// 503, or 413 if there could never be room.
  [[nodiscard]] Refusal refusal(std::uint64_t more) const;

 private:
  /// A part of the account is left for the sockets themselves.
  [[nodiscard]] std::uint64_t bytes_max() const { return ledger_.limit(Account::http) / 16 * 15; }

  Ledger& ledger_;
  std::uint64_t beside_;
  Ledger::Charge charge_;
};

}  // namespace waybill::http
