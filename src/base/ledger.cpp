#include "base/ledger.h"

#include <algorithm>
#include <numeric>

namespace waybill {

Ledger::Ledger(std::uint64_t memory_bytes_max, std::uint64_t descriptors_max) {
  const auto allow = [this](Account account, std::uint64_t limit) {
    limits_[index(account)] = limit;
  };
  allow(Account::arriving, memory_bytes_max / 8);
  allow(Account::frames, memory_bytes_max / 16);
  allow(Account::backlog, memory_bytes_max / 16);
  allow(Account::transactions, memory_bytes_max / 4);
  allow(Account::output, memory_bytes_max / 8);
  allow(Account::unacked, memory_bytes_max / 6);
  allow(Account::http, memory_bytes_max / 2);
  allow(Account::links, memory_bytes_max / 16);

  // A few are left for listeners, etcd and the log.
  const std::uint64_t others = std::min<std::uint64_t>(descriptors_max / 4, 48);
  allow(Account::files, std::min<std::uint64_t>(descriptors_max / 8, 32));
  allow(Account::http_sockets, std::min<std::uint64_t>(descriptors_max / 8, 1024));
  allow(Account::sockets,
        descriptors_max - others - limit(Account::files) - limit(Account::http_sockets));
  allow(Account::link_sockets, limit(Account::sockets) / 2);
}

std::optional<Ledger::Charge> Ledger::try_charge(Account account, std::uint64_t amount) {
  auto& used = used_[index(account)];
  for (std::uint64_t before = used; before + amount <= limit(account);) {
    if (used.compare_exchange_weak(before, before + amount)) return Charge(used, amount);
  }
  return std::nullopt;
}

Ledger::Charge Ledger::charge(Account account, std::uint64_t amount) {
  used_[index(account)] += amount;
  return {used_[index(account)], amount};
}

std::uint64_t Ledger::memory_bytes() const {
  return std::accumulate(used_.begin(), used_.begin() + index(Account::sockets), std::uint64_t{});
}

}  // namespace waybill
