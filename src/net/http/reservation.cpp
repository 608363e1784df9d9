#include "net/http/reservation.h"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <thread>

#include "base/units.h"

namespace waybill::http {

Reservation::~Reservation() {
  // Each thread's heap would keep what a large request has freed, and together that is too much.
  if (peak_ > bytes_max() / 8) ::malloc_trim(0);
}

bool Reservation::could_grow(std::uint64_t more) const {
  return bytes_ + more <= std::max(kAssuredBytes, bytes_max());
}

bool Reservation::try_cover(std::uint64_t total) {
  if (total <= charge_.amount()) return true;
  std::optional<Ledger::Charge> room;
  if (total > kAssuredBytes) {
    room = ledger_.try_charge(Account::http, total - charge_.amount());
    if (!room) return false;
  }
  charge_.resize(total);
  return true;
}

bool Reservation::try_grow(std::uint64_t more) {
  if (!could_grow(more) || !try_cover(bytes_ + more)) return false;
  bytes_ += more;
  peak_ = std::max(peak_, bytes_);
  return true;
}

void Reservation::shrink(std::uint64_t less) {
  bytes_ -= less;
  charge_.resize(std::max(bytes_, booked_));
}

bool Reservation::try_book(std::uint64_t total) {
  total = std::min(total, bytes_max());
  if (!try_cover(total)) return false;
  booked_ = total;
  return true;
}

void Reservation::cancel_booking() {
  booked_ = 0;
  charge_.resize(bytes_);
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
