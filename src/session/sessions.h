#pragma once

#include <boost/intrusive/list.hpp>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "access/password.h"
#include "broker/broker.h"
#include "session/agenda.h"
#include "session/confirms.h"
#include "session/memory.h"
#include "session/quotas.h"
#include "session/unacked.h"

namespace waybill::session {

inline constexpr std::string_view kMemoryAlarm = "low on memory";

using Deadline = Agenda<SteadyTime>::Entry;
using CommitWait = Agenda<store::Offset>::Entry;
using ReliefWait = Agenda<std::uint64_t>::Entry;

/// What only the links of all sessions can count, since the start.
struct LinkTotals {
  std::uint64_t publishers = 0;  ///< The links that there are now, and that have published.
  std::uint64_t to_confirm = 0;
  std::uint64_t confirmed = 0;
  std::uint64_t returned = 0;  ///< These two were unroutable.
  std::uint64_t dropped = 0;
  std::uint64_t got_nothing = 0;
};

/// What the sessions of one broker share: the time, the alarms, the memory, and the things that
/// they can wait for. It reads no clock, and must outlive every session.
class Sessions {
 public:
  Sessions(broker::Broker& broker, Ledger& ledger, Limits limits, SteadyTime now);
  Sessions(const Sessions&) = delete;
  Sessions& operator=(const Sessions&) = delete;
  ~Sessions();

  [[nodiscard]] broker::Broker& broker() const { return broker_; }
  [[nodiscard]] const Limits& limits() const { return limits_; }
  [[nodiscard]] std::string cluster_name() const;
  [[nodiscard]] SteadyTime now() const { return now_; }
  [[nodiscard]] Memory& memory() { return memory_; }
  [[nodiscard]] Quotas& quotas() { return quotas_; }
  [[nodiscard]] Ledger& ledger() const { return memory_.ledger(); }
  [[nodiscard]] Unacked::Spares& spare_pages() { return spare_pages_; }
  [[nodiscard]] LinkTotals& totals() { return totals_; }
  /// Why publishers are blocked; empty if they are not.
  [[nodiscard]] const std::string& alarm() const { return alarm_; }
  /// Whether the broker is going away, so that nothing needs to be given back to it.
  [[nodiscard]] bool is_stopping() const { return stopping_; }
  [[nodiscard]] std::uint64_t new_id() { return ++last_id_; }

  void call_by(Deadline& deadline, SteadyTime at) { deadlines_.call_by(deadline, at); }
  /// Calls it once the store has committed that much.
  void call_on_commit(CommitWait& wait, store::Offset offset) { commits_.call_by(wait, offset); }
  /// Calls it when the alarm changes or memory for deliveries is freed, or else within a second.
  void call_on_relief(ReliefWait& wait) { reliefs_.call_by(wait, relief_ + 1); }
  /// Says that a task which is `waiting` could go on now.
  void ask_for_turn() { wants_turn_ = true; }
  /// Has the confirms sealed by the next `seal_confirms`.
  void note_unsealed(Confirms& confirms) { unsealed_.push_back(confirms); }

  // For the turn.

  void set_time(SteadyTime now) { now_ = now; }
  /// Makes this turn's share of the calls that are due. `alarm` is any reason but memory to block
  /// publishers, and `memory_bytes` what the process is measured to use.
  void start_turn(std::string_view alarm, std::uint64_t memory_bytes);
  /// Asks for the sync that the publishes since the last call need.
  void seal_confirms();
  /// Takes a change of rights, vhosts or consumer time-outs to this turn's share of the sessions.
  void review();
  /// When the next turn is needed, if nothing else happens.
  [[nodiscard]] SteadyTime next_turn() const;
  void stop() { stopping_ = true; }

 private:
  friend class Session;

  [[nodiscard]] std::uint64_t changes_to_review() const;
  [[nodiscard]] bool has_new_room() const;

  broker::Broker& broker_;
  Limits limits_;
  SteadyTime now_;
  Memory memory_;
  Quotas quotas_;
  Unacked::Spares spare_pages_;
  LinkTotals totals_;
  std::string alarm_;
  std::map<std::uint64_t, Session*> all_;
  std::uint64_t last_id_ = 0;

  Agenda<SteadyTime> deadlines_;
  Agenda<store::Offset> commits_;
  Agenda<std::uint64_t> reliefs_;
  std::uint64_t relief_ = 0;
  SteadyTime relief_at_;
  bool unacked_were_full_ = false;
  Confirms::Unsealed unsealed_;

  std::uint64_t vhosts_deleted_ = 0;
  std::uint64_t changes_reviewed_ = 0;
  std::optional<std::uint64_t> review_from_;  ///< The next id, while a review is under way.
  bool wants_turn_ = false;
  bool stopping_ = false;
};

}  // namespace waybill::session
