#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cluster/complaints.h"
#include "cluster/etcd_session.h"
#include "cluster/leader.h"

namespace waybill::cluster {

/// A node's time as the leader: it keeps etcd's record up to date, and decides when to give way
/// and to whom.
class Term {
 public:
  struct End {
    std::string reason;
    std::string damage;  ///< Why the node's data no longer counts, if so.
  };

  /// The session's record has just made this node the leader. `now` is the node's clock.
  Term(const NodeSettings& settings, DataDirectory& directory, EtcdSession& etcd,
       Complaints& complaints, const Time& now);

  [[nodiscard]] Leader& leader() { return leader_; }
  [[nodiscard]] const Leader& leader() const { return leader_; }

  /// With `stopping`, it hands over.
  [[nodiscard]] std::optional<End> step(bool stopping);
  [[nodiscard]] bool handing_over() const { return handover_.has_value(); }

  /// Why etcd would refuse a change; empty if it would not.
  void on_write_check(std::string error);

  /// Why publishers have to be blocked; empty if they need not.
  [[nodiscard]] std::string_view alarm() const;

  /// See `server::Membership`.
  [[nodiscard]] server::ClusterStatus status() const;
  [[nodiscard]] Parsed<std::string> hand_over(std::string_view name);
  [[nodiscard]] Parsed<void> remove(std::string_view name);

 private:
  struct Handover {
    std::optional<Presence> successor;
    Time began_at;
  };

  [[nodiscard]] std::string_view reason_to_give_way();
  [[nodiscard]] std::optional<End> continue_handover();
  [[nodiscard]] const Presence* find_successor(std::string_view name) const;
  [[nodiscard]] std::string etcd_error() const;

  const NodeSettings& settings_;
  DataDirectory& directory_;
  EtcdSession& etcd_;
  Complaints& complaints_;
  const Time& now_;
  Leader leader_;
  std::optional<Presence> asked_successor_;
  std::optional<Handover> handover_;
  Time in_touch_at_;  ///< When it was last sure not to be the one that is cut off.
  std::string write_error_;
};

}  // namespace waybill::cluster
