#include "cluster/outgoing_copy.h"

#include <fmt/core.h>

#include <algorithm>

namespace waybill::cluster {

void OutgoingCopy::send(Buffer& out) {
  if (piece_ && piece_->ready) {
    const store::PinnedFile& file = files_.back();
    if (piece_->failed) throw PeerError(fmt::format("the leader cannot read {}", file.name));
    FrameWriter(out, Kind::piece).text(file.name).checked(piece_->bytes);
    position_ += std::exchange(piece_, nullptr)->bytes.size();
    if (position_ == file.bytes) drop_file();
  }
  if (!piece_ && !files_.empty() && check_file()) read_piece();
}

std::uint64_t OutgoingCopy::retired_bytes() const {
  std::uint64_t bytes = 0;
  for (const store::PinnedFile& pinned : files_) bytes += pinned.file->retired_bytes();
  return bytes;
}

bool OutgoingCopy::check_file() {
  if (checked_) return true;
  const store::PinnedFile& file = files_.back();
  if (!check_.busy()) check_.start(file, 0);
  const auto findings = check_.take_result();
  if (!findings) return false;
  if (!findings->failure.empty()) {
    throw PeerError(fmt::format("the leader's data is damaged: {}", findings->failure));
  }
  // A message of which no node has a good copy goes as it is, and stays known as damaged.
  if (!findings->batches_readable && !findings->damaged.empty() &&
      findings->damaged.back().end() > file.replayed_from) {
    throw PeerError(
        fmt::format("the leader's {} is damaged, and no checkpoint covers it yet", file.name));
  }
  if (!findings->done) check_.start(file, findings->next);
  return checked_ = findings->done;
}

void OutgoingCopy::read_piece() {
  piece_ = std::make_shared<Piece>();
  workers_.submit(
      store::JobKind::read,
      [piece = piece_, file = files_.back(), position = position_] {
        piece->bytes.resize(std::min<std::uint64_t>(kPieceBytes, file.bytes - position));
        piece->failed = file.read(position, piece->bytes) != piece->bytes.size();
      },
      [piece = piece_](const std::exception_ptr& error) {
        piece->failed |= error != nullptr;
        piece->ready = true;
      });
}

/// On a worker, since closing a file that has been removed meanwhile takes long.
void OutgoingCopy::drop_file() {
  workers_.submit(
      store::JobKind::tidy, [file = std::move(files_.back())] {}, [](const std::exception_ptr&) {});
  files_.pop_back();
  position_ = 0;
  checked_ = false;
}

}  // namespace waybill::cluster
