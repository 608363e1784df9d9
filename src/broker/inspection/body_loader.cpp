#include "broker/inspection/body_loader.h"

#include <algorithm>

namespace waybill::broker {
namespace {

constexpr std::size_t kLoadedAtOnceBytesMax = 256U << 10U;
constexpr std::size_t kLoadedPieceBytes = 64U << 10U;

}  // namespace

Step BodyLoader::load(store::Store& store, const Row& row, Message& message) {
  if (row.body_bytes > kLoadedAtOnceBytesMax) return load_in_pieces(store, row, message);
  const store::Content content =
      store.contents().read_body(row.body, row.body_bytes, IfCold::defer);
  message.body.bytes = content.body;
  message.damaged = content.state == store::Content::State::damaged;
  return content.state == store::Content::State::deferred ? Step::wait : Step::next;
}

Step BodyLoader::load_in_pieces(store::Store& store, const Row& row, Message& message) {
  if (row.id != id_) {
    store::Contents::Stream stream = store.contents().stream(row);
    if (stream.state == store::Content::State::deferred) return Step::wait;
    message.damaged = stream.body == nullptr;
    if (message.damaged) return Step::next;
    id_ = row.id;
    stream_ = std::move(stream.body);
    buffer_.emplace(row.body_bytes);
    // Opening the stream was a read, so `message` has to be read afresh.
    return Step::again;
  }
  std::string piece;
  while (buffer_->missing() > 0) {
    piece.resize(std::min(buffer_->missing(), kLoadedPieceBytes));
    if (!stream_->read(piece)) {
      message.damaged = stream_->failed();
      return message.damaged ? Step::next : Step::wait;
    }
    buffer_->append(piece);
    store.meter().add(cost::kSystemCall + piece.size());
    if (store.meter().slice_is_used()) return Step::again;
  }
  message.body.bytes = buffer_->view();
  message.body.buffer = &*buffer_;
  return Step::next;
}

}  // namespace waybill::broker
