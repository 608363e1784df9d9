#pragma once

#include <memory>
#include <vector>

#include "cluster/messages.h"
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

  [[nodiscard]] PeerConnection& connection() const { return *connection_; }
  [[nodiscard]] bool copying() const { return !files_.empty(); }

  /// Whether it keeps so much from being compacted that starting again is cheaper.
  [[nodiscard]] bool hopeless() const { return feed_->segments_left() > segments_max_; }

  /// Fills the connection.
  void send(Time now);

  /// Whether that stopped for lack of room, and there is room again.
  [[nodiscard]] bool can_send() const { return held_back_ && has_room(); }

 private:
  [[nodiscard]] bool has_room() const { return connection_->output.size() < 2 * kPieceBytes; }
  [[nodiscard]] bool send_piece();
  [[nodiscard]] bool send_log(bool even_if_empty);

  store::Store& store_;
  std::shared_ptr<PeerConnection> connection_;
  std::vector<store::PinnedFile> files_;
  std::uint64_t position_ = 0;
  store::Offset from_;
  std::optional<store::LogFeed> feed_;
  std::size_t segments_max_ = 0;
  Time sent_at_;
  bool held_back_ = false;
};

}  // namespace waybill::cluster
