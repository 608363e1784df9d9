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

  explicit Reservation(Ledger& ledger)
      : ledger_(ledger), charge_(ledger.charge(Account::http, 0)) {}
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation();

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

  /// Never waits.
  [[nodiscard]] bool try_grow(std::uint64_t more);
  /// Blocks for up to `kWaitMax`, and then throws `refusal`.
  void grow(std::uint64_t more);
  void shrink(std::uint64_t less);

  /// Takes room to grow into, or as much of that as it could ever have. Otherwise several requests
  /// could each get a part of what they need, and none of them the rest.
  [[nodiscard]] bool try_book(std::uint64_t total);
  void cancel_booking();

  /// Whether there would be room if no other request were being served.
  [[nodiscard]] bool could_grow(std::uint64_t more) const;
  /// 503, or 413 if there could never be room.
  [[nodiscard]] Refusal refusal(std::uint64_t more) const;

 private:
  /// A part of the account is left for the sockets themselves.
  [[nodiscard]] std::uint64_t bytes_max() const { return ledger_.limit(Account::http) / 16 * 15; }
  [[nodiscard]] bool try_cover(std::uint64_t total);

  Ledger& ledger_;
  Ledger::Charge charge_;  ///< The greater of `bytes_` and `booked_`.
  std::uint64_t bytes_ = 0;
  std::uint64_t booked_ = 0;
  std::uint64_t peak_ = 0;
};

}  // namespace waybill::http
