#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "cluster/follower.h"
#include "cluster/leader.h"
#include "cluster/replica.h"
#include "server/membership.h"

namespace waybill::cluster {

/// All that a node has others do. No call waits, and none calls the node back.
class Environment {
 public:
  virtual ~Environment() = default;

  /// Renews the lease. With `announce`, etcd is not known to have this presence.
  virtual void renew(const Presence& presence, bool announce) = 0;

  /// Each of these is answered later by one `Node::on_answer`. `replace` takes effect only if the
  /// record is still at `revision`, and may do so at any time after an answer that is an error.
  virtual void read() = 0;
  virtual void replace(std::int64_t revision, const Record& record) = 0;

  [[nodiscard]] virtual std::shared_ptr<PeerConnection> dial(const std::string& address) = 0;

  /// Builds a broker on the store, and ends it after sending the confirms that are due.
  virtual void start_serving(store::Store& store) = 0;
  virtual void stop_serving() = 0;

  /// Never 0.
  [[nodiscard]] virtual std::uint64_t random() = 0;
};

struct NodeSettings {
  std::string cluster;
  std::string name;
  std::string address;
  std::size_t min_copies = 2;
};

/// Where clients' traffic should go.
struct LeaderAddress {
  std::uint64_t epoch = 0;
  std::string address;  ///< Empty if this node leads.

  bool operator==(const LeaderAddress&) const = default;
};

/// Decides when to lead, to follow and to wait. It has no sockets or threads and reads no clock.
///
/// Each turn is `step`, then the broker's own turn if it is `serving`, then `ship`.
class Node final : public server::Membership {
 public:
  Node(NodeSettings settings, Replica& replica, Environment& environment, Time now);

  void on_answer(Parsed<View> answer, Time now);

  /// Why etcd would refuse a change; empty if it would not. Only a leader takes note.
  void on_write_check(std::string error);

  /// What it tells the leader of itself while it follows.
  void set_report(std::string report) { report_ = std::move(report); }

  /// Takes a connection on which a follower has begun to speak.
  void accept(std::shared_ptr<PeerConnection> connection);

  /// Returns when the store wants another, if that is before `kStepEvery` has passed.
  WallTime step(Time now, WallTime wall_time);

  /// Fills the connections to followers. Once they are emptied, it may be that it `can_ship` more.
  void ship() {
    if (leader_) leader_->ship();
  }
  [[nodiscard]] bool can_ship() const { return leader_ && leader_->can_ship(); }

  /// Whether the broker should be given turns. It gets none during a handover.
  [[nodiscard]] bool serving() const { return leader_ && !handover_; }

  /// Why publishers have to be blocked; empty if they need not.
  [[nodiscard]] std::string_view alarm() const;

  /// Empty while no leader can be reached.
  [[nodiscard]] std::optional<LeaderAddress> leader_address() const;

  /// Hands over if it leads, and takes no further part. It is done once it is `stopped`.
  void stop();
  [[nodiscard]] bool stopped() const { return stopping_ && !leader_; }

  [[nodiscard]] server::ClusterStatus status() const override;
  [[nodiscard]] Parsed<std::string> hand_over(std::string_view name) override;
  [[nodiscard]] Parsed<void> remove(std::string_view name) override;

 private:
  struct Handover {
    std::optional<Presence> successor;
    Time began_at;
  };

  void act();
  [[nodiscard]] std::string objection() const;
  void follow(const Record& record);
  void campaign(const Record& record);
  void start_leading(const Record& record);
  [[nodiscard]] bool eligible(const Record& record);
  [[nodiscard]] Record succession(const Presence& successor) const;

  void lead(const Record& record);
  [[nodiscard]] std::string_view reason_to_give_way();
  void continue_handover();
  [[nodiscard]] const Presence* find_successor(std::string_view name) const;
  void step_down(std::string_view reason);

  void propose(Record record);
  void keep_in_touch();
  [[nodiscard]] Presence presence() const;
  [[nodiscard]] bool listed() const;
  [[nodiscard]] bool etcd_reachable() const { return view_ && now_ - viewed_at_ < kLease; }
  [[nodiscard]] std::string etcd_error() const;
  void complain(const std::string& text);

  NodeSettings settings_;
  Replica& replica_;
  Environment& environment_;
  Time now_;
  std::uint64_t run_;

  std::optional<View> view_;
  Time viewed_at_;
  bool view_is_new_ = false;
  bool asking_ = false;
  bool answered_ = false;  ///< After an error, the record is read before it is written again.
  Time read_at_;
  Time renew_at_;
  Time ask_at_;  ///< After an error, etcd is left alone until then.
  Presence announced_;

  std::optional<Follower> follower_;
  std::optional<LeaderAddress> followed_;
  std::string report_;
  Time leader_heard_at_;
  Time dial_at_;
  Time campaign_at_;
  std::optional<Time> founding_at_;
  std::optional<Time> elected_at_;

  std::optional<Leader> leader_;
  std::optional<Presence> asked_successor_;
  std::optional<Handover> handover_;
  Time unrivalled_at_;
  std::string write_error_;
  bool spent_ = false;  ///< The store has led, so it must be opened again before any other use.
  bool stopping_ = false;

  std::map<std::string, Time> complaints_;
};

}  // namespace waybill::cluster
