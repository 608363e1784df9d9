#pragma once

#include <cstdint>

#include "broker/groups/group_cache.h"
#include "broker/groups/key_rates.h"
#include "broker/groups/outstanding.h"
#include "broker/groups/round.h"
#include "broker/queues/dispatcher.h"

namespace waybill::broker {

/// Decides whose turn it is among the keys of one queue.
///
/// Every key that may go is in the round. So may some that cannot, since nothing is read from disk
/// until a key's turn has come: they are then passed over, and join again when something changes.
class Turns {
 public:
  Turns(Queue& queue, const GroupIndex& index);
  Turns(const Turns&) = delete;
  Turns& operator=(const Turns&) = delete;
  ~Turns() { cache_.end_epoch(epoch_); }

  [[nodiscard]] Outstanding& outstanding() { return outstanding_; }
  [[nodiscard]] std::uint64_t round_size() const { return round_.size(); }

  /// Forgets all that it can learn again. Unless the queue is empty, each key must then be offered.
  void start_over(bool is_empty);
  void offer(GroupKey key) { offer(use(key)); }
  /// For a key that has only messages which are out.
  void remember(GroupKey key) { (void)use(key); }
  /// Says that each key has been offered.
  void set_all_known() { all_known_ = true; }
  /// While it does, and all are known, a new key needs no look-up.
  [[nodiscard]] bool remembers_all() const { return cache_.is_intact(epoch_); }
  /// Whether the round has been damaged.
  [[nodiscard]] bool is_lost() const { return round_is_lost_; }
  /// Whether most keys in the round are gone, as when a queue without consumers drops messages.
  [[nodiscard]] bool is_stale() const;

  /// `order` is the id by which a ready message takes its place.
  void add(Part part, GroupKey key, const Row& entry, MessageId order);
  void remove_away(Part part, GroupKey key, MessageId id);
  void settle(const Row& row, bool requeued);

  /// The next message, which stays until `take`, or until anything else happens.
  [[nodiscard]] Dispatcher::Front next();
  /// After `next`. It does not change the message's lane.
  void take(bool no_ack);
  /// After a deferred read: starts to fetch what comes next.
  void read_ahead();

  void close();

 private:
  using Slot = GroupCache::Slot;

  [[nodiscard]] Slot& use(GroupKey key);
  [[nodiscard]] bool knows_all() const { return all_known_ && remembers_all(); }
  [[nodiscard]] bool is_limited(GroupKey key) const {
    return key != kNoGroupKey && rule_.concurrency() > 0;
  }
  [[nodiscard]] bool has_room(const Group& group) const {
    return !is_limited(group.key()) ||
           outstanding_.count(group.key()) + group.away() < rule_.concurrency();
  }
  /// It may be gone afterwards.
  void offer(Slot& slot);
  void end_turn(Slot& slot);
  [[nodiscard]] Progress offer_rested();
  /// Once it is done, `has_front_` says whether the group may go, and `current_row_` with what.
  [[nodiscard]] Progress load(Slot& slot);
  [[nodiscard]] Progress read_page(Group& group, Part part);

  Queue& queue_;
  const GroupRule& rule_;
  const GroupIndex& index_;
  GroupCache& cache_;
  GroupCache::Epoch epoch_;
  bool all_known_ = false;
  bool round_is_lost_ = false;
  Round round_;
  KeyRates rates_;
  Outstanding outstanding_;
  std::uint64_t passed_over_ = 0;  ///< In a row, as their messages are not committed.
  Slot* current_ = nullptr;        ///< From `next` to `take`.
  Row current_row_;
  bool has_front_ = false;
};

}  // namespace waybill::broker
