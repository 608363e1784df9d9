#pragma once

#include <cstdint>
#include <optional>

#include "base/parsed.h"
#include "cluster/data_directory.h"
#include "cluster/environment.h"
#include "cluster/timing.h"

namespace waybill::cluster {

/// A node's dealings with etcd: its presence there, what it last read, and the one question that it
/// may have open.
class EtcdSession {
 public:
  /// `now` is the node's clock.
  EtcdSession(const NodeSettings& settings, const DataDirectory& directory,
              Environment& environment, const Time& now)
      : settings_(settings),
        directory_(directory),
        environment_(environment),
        now_(now),
        run_(environment.random()) {}

  void on_answer(Parsed<View> answer);

  /// Null until etcd has answered once.
  [[nodiscard]] const View* view() const { return view_ ? &*view_ : nullptr; }
  [[nodiscard]] Time viewed_at() const { return viewed_at_; }
  /// Whether the view has come since the last `end_step`.
  [[nodiscard]] bool view_is_new() const { return view_is_new_; }
  [[nodiscard]] bool reachable() const { return view_ && now_ - viewed_at_ < kLease; }

  [[nodiscard]] Presence presence() const;
  /// Whether the view has that presence.
  [[nodiscard]] bool listed() const;
  /// Takes a new run, so that a record that names the old one has no leader.
  void start_new_run();

  /// After an error, the record is read before it is written again.
  [[nodiscard]] bool can_propose() const { return !asking_ && answered_; }
  /// Asks etcd to put `record` in place of the one in the view.
  void propose(Record record);
  /// The record that would make `successor` the leader.
  [[nodiscard]] Record succession(const Presence& successor) const;

  void read_soon() { read_at_ = now_; }
  /// Renews the lease, if the node `takes_part`, and reads etcd: less often while all is `calm`.
  void end_step(bool takes_part, bool calm);

 private:
  const NodeSettings& settings_;
  const DataDirectory& directory_;
  Environment& environment_;
  const Time& now_;
  std::uint64_t run_;

  std::optional<View> view_;
  Time viewed_at_;
  bool view_is_new_ = false;
  bool asking_ = false;
  bool answered_ = false;
  Time read_at_;
  Time renew_at_;
  Time ask_at_;  ///< After an error, etcd is left alone until then.
  Presence announced_;
};

}  // namespace waybill::cluster
