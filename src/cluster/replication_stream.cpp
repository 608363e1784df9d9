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
    copy_.emplace(store);
    feed_.emplace(store.mirror().feed(from_ = store.commit_offset()));
  }
  segments_max_ = feed_->segments_left() + (copy_ ? copy_->files_left() : 0) + kSpareSegments;
}

void ReplicationStream::limit_held_files(Time now) {
  constexpr std::uint64_t kSpareSegments = 16;
  if (now < weigh_at_) return;
  weigh_at_ = now + kBeatEvery;
  const std::uint64_t room = store_.space().room_until_short();
  const std::uint64_t for_copy = copy_ ? copy_->retired_bytes() : 0;
  if (for_copy > room) throw PeerError("the leader's disk has no room to keep a copy for it");
  const std::uint64_t worth_keeping =
      store_.figures().stored_bytes + (kSpareSegments * store_.mirror().segment_bytes());
  if (feed_ && feed_->retired_bytes() > std::min(worth_keeping, room - for_copy)) feed_.reset();
}

/// A round allows twice what it commits, so that a follower can catch up with any publisher. It
/// also ends with time, so that a slow disk does not stop a copy.
bool ReplicationStream::has_used_round(Time now) {
  constexpr std::uint64_t kRoundBytesMin = 2U << 20U;
  constexpr Milliseconds kRoundMax{20};
  const store::Offset committed = store_.commit_offset();
  if (std::exchange(round_from_, committed) != committed || committed >= store_.sync_requested() ||
      store_.stalled() || now - round_began_at_ >= kRoundMax) {
    round_began_at_ = now;
    round_bytes_ = 0;
  }
  return round_bytes_ >= kRoundBytesMin + (2 * store_.mirror().bytes_after(committed));
}

void ReplicationStream::send(Time now, bool awaited) {
  if (feed_) feed_->pin_segments();
  held_back_ = false;
  if (!awaited && has_used_round(now)) return;
  while (has_room() && turn_bytes_ < kTurnBytesMax) {
    const std::size_t before = connection_->output.size();
    const bool beat_is_due = now - sent_at_ >= kBeatEvery;
    copying() ? send_copy(beat_is_due) : send_log(beat_is_due);
    const std::size_t bytes = connection_->output.size() - before;
    if (bytes == 0) return;
    // They are copied here, encrypted, and copied into the kernel.
    store_.meter().add(3 * cost::bytes(bytes));
    turn_bytes_ += bytes;
    round_bytes_ += bytes;
    sent_at_ = now;
  }
  held_back_ = true;
}

void ReplicationStream::send_copy(bool beat_is_due) {
  if (beat_is_due) (void)FrameWriter(connection_->output, Kind::copying);
  copy_->send(connection_->output);
  if (copy_->files_left() > 0) return;
  copy_.reset();
  FrameWriter(connection_->output, Kind::resume).value(from_);
}

void ReplicationStream::send_log(bool beat_is_due) {
  if (const auto findings = feed_ ? feed_->check_ahead() : std::nullopt) announce_damage(*findings);
  Buffer& out = connection_->output;
  if (std::exchange(told_in_sync_, in_sync_) != in_sync_) {
    FrameWriter(out, Kind::standing).value<std::uint8_t>(in_sync_);
  }
  const auto size_before = out.size();
  {
    FrameWriter frame(out, Kind::log);
    frame.value(store_.commit_offset());
    if ((feed_ && feed_->read(out, kPieceBytes) > 0) || beat_is_due) return;
  }
  out.truncate(size_before);
}

void ReplicationStream::announce_damage(const store::Findings& findings) {
  if (!findings.failure.empty()) {
    throw PeerError("the leader's log cannot be read: " + findings.failure);
  }
  if (!findings.batches_readable) {
    unreadable_ = findings.damaged.front().offset;
    // A copy holds only what is committed, so it would not help. A successor lacks nothing that was
    // confirmed.
    if (unreadable_ >= store_.commit_offset()) {
      store::report_damage(store::segment_name(unreadable_), "has a bad batch");
    }
    throw PeerError("the leader's log is damaged, so this node needs a copy");
  }
  for (const store::Stretch& stretch : findings.damaged) {
    FrameWriter(connection_->output, Kind::damaged).value(stretch.offset);
  }
}

}  // namespace waybill::cluster
