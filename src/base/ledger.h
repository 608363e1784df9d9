#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <utility>

namespace waybill {

/// What clients can make the broker hold. Each account has a limit of its own, so that no kind of
/// use can crowd out another.
enum class Account : std::uint8_t {
  arriving,      ///< Bytes of messages that have not arrived whole.
  frames,        ///< Bytes set aside for large frames that have begun to arrive.
  backlog,       ///< Bytes of input that wait for their turn.
  transactions,  ///< Bytes of publishes that wait for a commit.
  output,        ///< Bytes that clients have not read.
  unacked,       ///< Bytes that keep track of unacknowledged deliveries.
  http,          ///< Bytes of HTTP requests and answers, with their parsed forms.
  links,         ///< Bytes of messages that shovels and federation links have under way.
  sockets,       ///< Descriptors of AMQP clients and peers.
  link_sockets,  ///< Those of `sockets` that links have opened.
  http_sockets,  ///< Descriptors of HTTP clients.
  files,         ///< Descriptors of the store's files.
};
inline constexpr std::size_t kAccounts = static_cast<std::size_t>(Account::files) + 1;

/// Shares out memory and descriptors. Whoever is about to take some asks first, and keeps the
/// charge for as long as it has them. Any thread may call it.
class Ledger {
 public:
  /// Gives its amount back when it is destroyed, which must be before the ledger is.
  class Charge {
   public:
    Charge() = default;
    Charge(Charge&& other) noexcept { *this = std::move(other); }
    Charge& operator=(Charge&& other) noexcept {
      std::swap(used_, other.used_);
      std::swap(amount_, other.amount_);
      return *this;
    }
    ~Charge() { resize(0); }

    [[nodiscard]] std::uint64_t amount() const { return amount_; }
    /// Does not look at the limit. A charge that no ledger made stays at 0.
    void resize(std::uint64_t amount) {
      if (used_ != nullptr && amount != amount_) *used_ += amount - std::exchange(amount_, amount);
    }

   private:
    friend class Ledger;
    Charge(std::atomic<std::uint64_t>& used, std::uint64_t amount)
        : used_(&used), amount_(amount) {}

    std::atomic<std::uint64_t>* used_ = nullptr;
    std::uint64_t amount_ = 0;
  };

  Ledger(std::uint64_t memory_bytes_max, std::uint64_t descriptors_max);

  /// Empty if that would take the account past its limit.
  [[nodiscard]] std::optional<Charge> try_charge(Account account, std::uint64_t amount);
  /// For what cannot be refused. Others then have that much less.
  [[nodiscard]] Charge charge(Account account, std::uint64_t amount);

  [[nodiscard]] std::uint64_t used(Account account) const { return used_[index(account)]; }
  [[nodiscard]] std::uint64_t limit(Account account) const { return limits_[index(account)]; }
  /// What is left below the limit.
  [[nodiscard]] std::uint64_t room(Account account) const {
    return limit(account) - std::min(used(account), limit(account));
  }
  /// What all the accounts of memory hold.
  [[nodiscard]] std::uint64_t memory_bytes() const;

 private:
  static std::size_t index(Account account) { return static_cast<std::size_t>(account); }

  std::array<std::atomic<std::uint64_t>, kAccounts> used_{};
  std::array<std::uint64_t, kAccounts> limits_{};
};

}  // namespace waybill
