#pragma once

#include <memory>
#include <optional>
#include <set>

#include "cluster/data_directory.h"
#include "cluster/environment.h"
#include "cluster/incoming_copy.h"
#include "cluster/mending.h"
#include "cluster/messages.h"
#include "cluster/timing.h"

namespace waybill::cluster {

/// Makes a data directory the same as the leader's, over one connection, and says how much is
/// synced.
class Follower {
 public:
  Follower(DataDirectory& directory, const NodeSettings& settings,
           std::shared_ptr<PeerConnection> connection, Time now)
      : directory_(directory),
        settings_(settings),
        connection_(std::move(connection)),
        heard_at_(now) {}

  /// `record` names the leader. False once the connection is over; throws PeerError if it was
  /// refused.
  [[nodiscard]] bool step(const Record& record, Time now, bool leader_has_lease = false);

  /// Has `report` passed on to the leader, unless it is the same as the last.
  void set_report(const std::string& report);

  [[nodiscard]] Time heard_at() const { return heard_at_; }
  [[nodiscard]] bool accepted() const { return stage_ > Stage::asked; }
  /// When the leader said so. Empty unless that is its last word.
  [[nodiscard]] std::optional<Time> in_sync_since() const { return in_sync_since_; }

  /// Removes the files of a copy that is not whole. Call nothing else afterwards.
  void discard_copy() {
    if (copy_) copy_->discard();
  }

 private:
  enum class Stage : std::uint8_t { dialling, asked, copying, installing, streaming };

  void greet(const Record& record);
  void on_frame(Frame frame);
  void on_streamed(Frame frame);
  void resume();
  void mend(Time now);

  /// False if whole batches have to wait.
  [[nodiscard]] bool append_batches();
  [[nodiscard]] bool begin_batch();
  void check_batch();
  [[nodiscard]] bool takes_frames();
  void acknowledge(Time now);

  DataDirectory& directory_;
  const NodeSettings& settings_;
  std::shared_ptr<PeerConnection> connection_;
  Stage stage_ = Stage::dialling;
  std::optional<IncomingCopy> copy_;
  std::optional<Mending> mending_;
  Buffer log_;  ///< What has come and is not in `batch_` yet.
  std::optional<store::IncomingBatch> batch_;
  std::set<store::Offset> damaged_;  ///< Coming records of which the leader has no good copy.
  store::Offset next_{};
  store::Offset acknowledged_{};
  Time acknowledged_at_;
  std::string report_;
  bool report_is_new_ = false;
  std::optional<Time> in_sync_since_;
  std::size_t unread_bytes_ = 0;
  Time heard_at_;
};

}  // namespace waybill::cluster
