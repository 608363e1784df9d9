#include "net/http/reservation.h"

#include <fmt/core.h>

#include <thread>

#include "base/units.h"

namespace waybill::http {

bool Reservation::could_grow(std::uint64_t more) const {
  return bytes() + more <= kAssuredBytes || beside_ + bytes() + more <= bytes_max();
}

bool Reservation::try_grow(std::uint64_t more) {
  std::optional<Ledger::Charge> room;
  if (more > 0 && bytes() + more > kAssuredBytes) {
    if (could_grow(more)) room = ledger_.try_charge(Account::http, more);
    if (!room) return false;
  }
  charge_.resize(bytes() + more);
  return true;
}

void Reservation::grow(std::uint64_t more) {
  for (auto waited = std::chrono::milliseconds(0); !try_grow(more); waited += kRetryEvery) {
    if (!could_grow(more) || waited >= kWaitMax) throw refusal(more);
    std::this_thread::sleep_for(kRetryEvery);
  }
}

Refusal Reservation::refusal(std::uint64_t more) const {
  if (could_grow(more)) {
    return {503, "service_unavailable",
            "other requests hold the memory that memory-max leaves for HTTP; try again shortly"};
  }
  return {413, "payload_too_large",
          fmt::format("it needs more than the {} of memory that memory-max leaves for a request",
                      format_bytes(bytes_max()))};
}

}  // namespace waybill::http
