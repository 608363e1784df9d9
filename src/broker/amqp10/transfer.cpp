#include "broker/amqp10/transfer.h"

#include <algorithm>

namespace waybill::broker {

SectionStream::SectionStream(const amqp10::Outgoing& message,
                             std::unique_ptr<store::BodyStream> body)
    : body_(std::move(body)) {
  const amqp10::Outgoing::Rest rest = message.write_front(between_);
  framing_.append(rest.framing);
  piece_left_ = rest.piece_bytes;
}

void SectionStream::start_next_section() {
  const auto data = amqp10::Framing(framing_.view()).next();
  between_.append(data ? data->start : framing_.view());
  framing_.consume(between_.size());
  piece_left_ = std::min<std::uint64_t>(data ? data->size : UINT32_MAX, body_->bytes_left());
}

std::size_t SectionStream::read(std::span<char> out) {
  std::size_t filled = 0;
  while (filled < out.size() && bytes_left() > 0) {
    const std::span<char> room = out.subspan(filled);
    if (!between_.empty()) {
      const std::size_t count = between_.view().copy(room.data(), room.size());
      between_.consume(count);
      filled += count;
    } else if (piece_left_ > 0) {
      const std::size_t count = std::min<std::uint64_t>(piece_left_, room.size());
      if (!body_->read(room.first(count))) break;
      piece_left_ -= count;
      filled += count;
    } else {
      start_next_section();
    }
  }
  return filled;
}

}  // namespace waybill::broker
