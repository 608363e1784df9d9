#include "cluster/replication_stream.h"

#include <algorithm>

namespace waybill::cluster {

ReplicationStream::ReplicationStream(store::Store& store,
                                     std::shared_ptr<PeerConnection> connection,
                                     std::optional<store::Offset> from)
    : store_(store),
      connection_(std::move(connection)),
      from_(from.value_or(store.commit_offset())) {
  constexpr std::size_t kSpareSegments = 256;
  feed_.emplace(store.mirror().feed(from_));
  if (from && feed_->complete()) {
    FrameWriter(connection_->output, Kind::resume).value(from_);
  } else {
    files_ = store.pin_files();
    feed_.emplace(store.mirror().feed(from_ = store.commit_offset()));
  }
  segments_max_ = feed_->segments_left() + files_.size() + kSpareSegments;
}

void ReplicationStream::send(Time now) {
  feed_->pin_segments();
  held_back_ = false;
  while (has_room()) {
    if (!(copying() ? send_piece() : send_log(now - sent_at_ >= kBeatEvery))) return;
    sent_at_ = now;
  }
  held_back_ = true;
}

bool ReplicationStream::send_piece() {
  const store::PinnedFile& file = files_.back();
  std::string piece(std::min<std::uint64_t>(kPieceBytes, file.bytes - position_), '\0');
  if (!piece.empty()) {
    piece.resize(store_.mirror().read_pinned(file, position_, piece));
    if (piece.empty()) return false;
  }
  FrameWriter(connection_->output, Kind::piece).text(file.name).rest(piece);
  if ((position_ += piece.size()) < file.bytes) return true;
  files_.pop_back();
  position_ = 0;
  if (files_.empty()) FrameWriter(connection_->output, Kind::resume).value(from_);
  return true;
}

bool ReplicationStream::send_log(bool even_if_empty) {
  Buffer& out = connection_->output;
  const auto size_before = out.size();
  {
    FrameWriter frame(out, Kind::log);
    frame.value(store_.commit_offset());
    if (feed_->read(out, kPieceBytes) > 0 || even_if_empty) return true;
  }
  out.truncate(size_before);
  return false;
}

}  // namespace waybill::cluster
