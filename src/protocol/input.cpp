#include "protocol/input.h"

#include <algorithm>

namespace waybill::protocol {
namespace {

/// All who have input together read about this much at a time, so that it stays in the CPU's cache.
constexpr std::size_t kSharedReadBytes = 1U << 20U;
constexpr std::size_t kReadBytesMax = 256U << 10U;
/// So much may always be read, however short memory is. A larger frame needs a reservation.
constexpr std::size_t kReadBytesMin = 8U << 10U;

}  // namespace

Input::Input(session::Sessions& sessions, Shared& shared)
    : sessions_(sessions),
      meter_(sessions.broker().meter()),
      shared_(shared),
      charge_(sessions.ledger().charge(Account::backlog, 0)),
      frame_charge_(sessions.ledger().charge(Account::frames, 0)) {}

Input::~Input() { count_reader(false); }

std::size_t Input::missing_bytes() const {
  const std::size_t size = framing_ != nullptr ? framing_->frame_size(bytes()) : 0;
  return size - std::min(size, bytes().size());
}

std::size_t Input::read_limit() const {
  const std::size_t share =
      std::min<std::size_t>(kSharedReadBytes / std::max<std::size_t>(shared_.readers, 1),
                            sessions_.ledger().room(Account::backlog) / 16);
  return std::clamp(share, kReadBytesMin, kReadBytesMax);
}

bool Input::reserve_frame() {
  const std::size_t missing = missing_bytes();
  const std::size_t size = bytes().size() + missing;
  if (has_reserved() || missing == 0 || size <= kReadBytesMin) return true;
  // One frame at a time may always arrive, whatever its size.
  const Ledger& ledger = sessions_.ledger();
  if (ledger.used(Account::frames) > 0 && ledger.room(Account::frames) < size) {
    sessions_.memory().note_contended();
    return false;
  }
  frame_charge_.resize(size);
  looked_at_ = false;
  return true;
}

std::size_t Input::receive(Transport& transport, bool frame_only) {
  readable_ = false;
  const std::size_t missing = has_reserved() ? missing_bytes() : 0;
  Buffer& lent = shared_.buffer;
  lent.clear();
  lent.append(own_.view());
  const auto received = transport.receive(lent, std::max(missing, frame_only ? 0 : read_limit()));
  meter_.add(cost::kSystemCall + cost::bytes(lent.size()));
  current_ = &lent;
  flowing_ = received >= kReadBytesMin;
  if (missing > 0 && received >= missing) {
    frame_charge_.resize(0);
    if (sessions_.memory().is_contended()) sessions_.ask_for_turn();
  }
  return received;
}

void Input::keep(bool frames_left) {
  if (current_ != &own_) {
    own_.clear();
    own_.append(std::exchange(current_, &own_)->view());
    meter_.add(cost::bytes(own_.size()));
  }
  if (own_.empty()) frame_charge_.resize(0);
  if (!frames_left && own_.capacity() > 2 * own_.size()) own_.shrink_to_fit();
  charge_.resize(has_reserved() ? 0 : own_.capacity());
  count_reader(frames_left || readable_);
}

}  // namespace waybill::protocol
