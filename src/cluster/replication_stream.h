#pragma once

#include <memory>
#include <optional>

#include "cluster/messages.h"
#include "cluster/outgoing_copy.h"
#include "cluster/timing.h"
#include "store/store.h"

namespace waybill::cluster {

/// Sends one follower the log, after a copy of the store if it needs one. Batches go out as soon as
/// they are sealed, without waiting for the leader's disk or for earlier ones to be answered.
class ReplicationStream {
 public:
  /// Goes on from `from`, if that is given and the log still reaches back to it.
  ReplicationStream(store::Store& store, std::shared_ptr<PeerConnection> connection,
                    std::optional<store::Offset> from);

  [[nodiscard]] const std::shared_ptr<PeerConnection>& connection() const { return connection_; }
  [[nodiscard]] bool copying() const { return copy_.has_value(); }

  /// Whether it keeps so much from being compacted that starting again is cheaper.
  [[nodiscard]] bool hopeless() const { return feed_->segments_left() > segments_max_; }

  /// For a replica, in place of that. Lets go of the log once the retired files that it holds
  /// outweigh a new copy, or the room that the disk has left. A copy goes on if there is room for
  /// it, so that a replica on a slow link still advances; otherwise this throws PeerError.
  void limit_held_files(Time now);
  [[nodiscard]] bool has_log() const { return feed_.has_value(); }

  /// What the follower is told of itself.
  void set_in_sync(bool in_sync) { in_sync_ = in_sync; }

  /// Each turn may send only so much, since encrypting and writing it is the core's work.
  void begin_turn() { turn_bytes_ = 0; }

  /// Fills the connection. Throws PeerError if damage keeps it from going on. One that is not
  /// `awaited` sends only so much while a confirm waits for the others.
  void send(Time now, bool awaited);

  /// Whether that stopped with more to send, and there is room for it.
  [[nodiscard]] bool can_send() const { return held_back_ && has_room(); }

  /// After a PeerError: damage in the committed log, which only a copy gets a follower past.
  [[nodiscard]] store::Offset unreadable() const { return unreadable_; }

 private:
  static constexpr std::size_t kTurnBytesMax = 4 * kPieceBytes;

  [[nodiscard]] bool has_room() const { return connection_->output.size() < kTurnBytesMax; }
  [[nodiscard]] bool has_used_round(Time now);
  void send_copy(bool beat_is_due);
  void send_log(bool beat_is_due);
  void announce_damage(const store::Findings& findings);

  store::Store& store_;
  std::shared_ptr<PeerConnection> connection_;
  std::optional<OutgoingCopy> copy_;
  store::Offset from_;
  std::optional<store::LogFeed> feed_;
  std::size_t segments_max_ = 0;
  std::size_t turn_bytes_ = 0;
  store::Offset round_from_{};  ///< A round lasts until the commit offset moves on from here.
  Time round_began_at_;
  std::uint64_t round_bytes_ = 0;
  Time sent_at_;
  Time weigh_at_;
  bool in_sync_ = false;
  bool told_in_sync_ = false;
  bool held_back_ = false;
  store::Offset unreadable_{};
};

}  // namespace waybill::cluster
