#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "cluster/data_directory.h"
#include "cluster/environment.h"
#include "cluster/follower.h"
#include "cluster/term.h"
#include "server/membership.h"

namespace waybill::cluster {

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
  Node(NodeSettings settings, DataDirectory& directory, Environment& environment, Time now);

  void on_answer(Parsed<View> answer, Time now);

  /// Why etcd would refuse a change; empty if it would not. Only a leader takes note.
  void on_write_check(std::string error) {
    if (term_) term_->on_write_check(std::move(error));
  }

  /// What it tells the leader of itself while it follows.
  void set_report(std::string report) { report_ = std::move(report); }

  /// Takes a connection on which a follower has begun to speak.
  void accept(std::shared_ptr<PeerConnection> connection);

  /// Returns when the store wants the next step. One is due after `kStepEvery` in any case.
  WallTime step(Time now, WallTime wall_time);

  /// Adds what is ready to the followers' connections. If it `can_ship` more once those have been
  /// flushed, the next turn should not wait.
  void ship() {
    if (term_) term_->leader().ship();
  }
  [[nodiscard]] bool can_ship() const { return term_ && term_->leader().can_ship(); }

  /// Whether the broker should be given turns. It gets none during a handover.
  [[nodiscard]] bool serving() const { return term_ && !term_->handing_over(); }

  /// Why publishers have to be blocked; empty if they need not.
  [[nodiscard]] std::string_view alarm() const { return term_ ? term_->alarm() : ""; }

  /// Empty while no leader can be reached.
  [[nodiscard]] std::optional<LeaderAddress> leader_address() const;

  /// Whether it leads, or a leader that still answers counts it as in sync.
  [[nodiscard]] bool in_sync() const;

  /// Hands over if it leads, and takes no further part. It is done once it is `stopped`.
  void stop();
  [[nodiscard]] bool stopped() const { return stopping_ && !term_; }

  [[nodiscard]] server::ClusterStatus status() const override { return term_->status(); }
  [[nodiscard]] Parsed<std::string> hand_over(std::string_view name) override {
    return term_->hand_over(name);
  }
  [[nodiscard]] Parsed<void> remove(std::string_view name) override { return term_->remove(name); }

 private:
  void advance_clock(Time now);
  void on_disk_refusal(const std::string& reason);
  void act();
  void lead();
  void follow(const Record& record);
  void campaign(const Record& record);
  void start_leading(const Record& record);
  void stop_following();
  [[nodiscard]] bool eligible(const Record& record);
  void step_down(std::string_view reason);
  void complain(const std::string& text) { complaints_.add(text, now_); }

  NodeSettings settings_;
  DataDirectory& directory_;
  Environment& environment_;
  Time now_;  ///< Leaves out the time for which the node itself was held up.
  Time true_now_;
  Complaints complaints_;
  EtcdSession etcd_;
  bool takes_part_ = false;

  std::optional<Follower> follower_;
  std::optional<LeaderAddress> followed_;
  std::string report_;
  Time leader_heard_at_;
  Time dial_at_;
  Time campaign_at_;
  std::optional<Time> founding_at_;
  std::optional<Time> elected_at_;

  std::optional<Term> term_;
  bool must_reopen_ = false;  ///< A store that has led cannot follow, or lead again.
  bool stopping_ = false;
};

}  // namespace waybill::cluster
