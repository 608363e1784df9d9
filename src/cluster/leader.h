#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cluster/history.h"
#include "cluster/mending.h"
#include "cluster/record.h"
#include "cluster/replication_stream.h"
#include "server/membership.h"

namespace waybill::cluster {

/// One epoch's leader: it ships the log, decides what is committed, and tends the in-sync set.
///
/// An offset is committed once every node has synced it that etcd has in the set, or may yet come
/// to have. A successor is one of those and stops answering before it leads, so a deposed leader
/// can confirm nothing more, whatever it believes about its lease.
///
/// A replica is never added to the set, and nothing waits for it.
class Leader {
 public:
  /// `record` has made `self` the leader. Begins the epoch in `store`, which must be idle.
  Leader(store::Store& store, Member self, std::size_t min_copies, Record record, Time now);

  [[nodiscard]] const Record& record() const { return record_; }

  /// A later record of this epoch. No proposal made before it can still take effect.
  void on_record(Record record);

  /// Takes a connection on which a follower has begun to speak.
  void accept(std::shared_ptr<PeerConnection> connection) {
    callers_.push_back(std::move(connection));
  }

  /// Reads the followers' answers and tells the store what is committed.
  void step(Time now);

  void ship();
  [[nodiscard]] bool can_ship() const;

  /// What the record should be changed to, if anything. The caller must then ask etcd for that.
  [[nodiscard]] std::optional<Record> propose();

  /// Whether too few nodes are in sync for anything to be confirmed.
  [[nodiscard]] bool lacks_copies() const { return qualified().size() < min_copies_; }

  /// Whether its disk is stuck while a follower's is not.
  [[nodiscard]] bool disk_hangs() const { return now_ - disk_kept_up_at_ > kDiskTimeout; }

  /// Whether nothing has come from that data directory lately.
  [[nodiscard]] bool silent(std::uint64_t id) const;

  /// Whether that is so for any of the in-sync set.
  [[nodiscard]] bool has_silent_member() const;

  /// Whether that data directory is a follower's that is in the set and keeps up.
  [[nodiscard]] bool can_succeed(std::uint64_t id) const;

  [[nodiscard]] std::vector<server::NodeStatus> status(const std::vector<Presence>& present) const;

  /// Leaves a name out of the next record, unless that node is connected.
  void forget(const std::string& name);

  /// Why a follower was last refused, if that has not been asked for yet.
  [[nodiscard]] std::string take_complaint() { return std::exchange(complaint_, {}); }

  /// Set once a follower has shown that this node's log lacks what was confirmed.
  [[nodiscard]] bool lacks_confirmed() const { return lacks_confirmed_; }

 private:
  struct FollowerState {
    std::string name;
    Time kept_up_at;
    Time heard_at;
    Offset synced{};
    bool joining = false;  ///< So near that it is waited for, as if it were in the set.
    std::optional<ReplicationStream> stream;
    std::string report;
    std::uint16_t newest_format = 0;  ///< 0 until it has said.
    store::DamageFigures damage;
    bool replica = false;
    Offset held{};  ///< What it would have if it were promoted, also during a copy. 0 if unknown.
  };

  void greet_callers();
  void on_hello(Frame frame, const std::shared_ptr<PeerConnection>& connection);
  [[nodiscard]] std::string_view reason_to_forfeit(const Hello& hello, std::string_view name,
                                                   std::optional<Offset> agreed) const;
  void listen_to(FollowerState& follower);
  void drop(FollowerState& follower, std::string_view complaint);
  void forget_lag(std::string_view name);
  void mend();
  void note_formats(Record& next) const;
  void note_replicas(Record& next) const;
  void advance_commit_offset();
  void watch_disk();
  [[nodiscard]] bool keeps_up(const FollowerState& follower) const {
    return now_ - follower.kept_up_at < kProgressTimeout;
  }

  [[nodiscard]] bool awaits(std::uint64_t id, const FollowerState& follower) const {
    return record_.has(id) || proposed_.contains(id) || follower.joining;
  }
  [[nodiscard]] bool in_sync(std::uint64_t id, const FollowerState& follower) const {
    return follower.stream && !follower.replica && record_.has(id) && keeps_up(follower);
  }

  /// Those that belong in the set now, with this node.
  [[nodiscard]] std::vector<Member> qualified() const;

  store::Store& store_;
  Member self_;
  std::size_t min_copies_;
  Record record_;
  Time now_;

  Offset inherited_end_;  ///< An earlier leader may have confirmed anything before it.
  Offset replicated_;     ///< Every follower that counts has synced the log up to it.
  std::map<std::uint64_t, FollowerState> followers_;
  std::set<std::uint64_t> proposed_;  ///< Members of sets that etcd may yet put in place.
  std::vector<std::shared_ptr<PeerConnection>> callers_;
  std::set<std::string> forgotten_;

  Mending mending_;
  Offset unreadable_{};  ///< A follower that has not got past it needs a copy.

  Offset own_synced_{};
  Time disk_kept_up_at_;
  std::string complaint_;
  bool lacks_confirmed_ = false;
};

}  // namespace waybill::cluster
