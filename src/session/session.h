#pragma once

#include <boost/intrusive/list.hpp>
#include <functional>
#include <memory>
#include <set>
#include <string>

#include "session/client_changes.h"
#include "session/recent_counts.h"
#include "session/rights.h"
#include "session/sessions.h"

namespace waybill::session {

/// A part of a session that has to follow changes of rights and policies.
class Reviewed : public boost::intrusive::list_base_hook<
                     boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  virtual ~Reviewed() = default;
  virtual void review() = 0;
};

/// One user at work in one vhost: a client's connection, or a caller within the process.
///
/// Use it through a `Topology`, `PublisherLink`s and `ConsumerLinks`, which it must outlive.
/// Destroying these gives back all that they hold at once. Whoever may hold much calls their
/// `close` from a task first.
class Session {
 public:
  /// Told when the user or the vhost is deleted, or the one loses the other. The session should
  /// then be closed, but not destroyed within the call.
  using OnEvicted = std::function<void(const Error&)>;

  /// `id` comes from `Sessions::new_id`, and is what its exclusive queues name as their owner.
  Session(Sessions& sessions, std::uint64_t id, broker::Vhost& vhost, access::Identity identity,
          OnEvicted on_evicted = nullptr);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] Sessions& sessions() const { return sessions_; }
  [[nodiscard]] broker::Broker& broker() const { return sessions_.broker(); }
  /// It may be `deleted`.
  [[nodiscard]] broker::Vhost& vhost() const { return *vhost_; }
  [[nodiscard]] const Rights& rights() const { return rights_; }
  [[nodiscard]] ClientChanges& changes() { return changes_; }
  [[nodiscard]] std::size_t consumers() const { return consumers_; }
  [[nodiscard]] bool is_closing() const { return closing_; }
  /// Of the links that it no longer has.
  [[nodiscard]] MessageCounts& past_counts() { return past_counts_; }
  [[nodiscard]] const MessageCounts& past_counts() const { return past_counts_; }

  /// Gives it the rights of a new token, on all its links. Requires that it began with one.
  [[nodiscard]] Result<> renew_token(access::SharedToken token);

  /// For a part of the broker, whose messages take its memory until they are published.
  void let_pass_memory_alarm() { passes_memory_alarm_ = true; }
  [[nodiscard]] bool passes_memory_alarm() const { return passes_memory_alarm_; }

  /// Calls `OnEvicted` if that is due. It happens by itself too, but maybe some turns later.
  void check_entry();
  /// Tells all its publishers of the confirms that are due.
  void tell_confirms();

  /// From now on its consumers get nothing, so that what one gives back does not go to another.
  void start_closing() { closing_ = true; }
  /// Deletes its exclusive queues. Close its links first.
  [[nodiscard]] Progress close();

  // For its parts.

  /// While the result lives, events name this session's user as their cause.
  [[nodiscard]] broker::Events::Actor act() const {
    return {broker().events(), rights_.user_name()};
  }
  /// Has an exclusive queue deleted with the session.
  void own(const broker::Queue& queue);
  void add(Reviewed& part) { reviewed_.push_back(part); }
  void note_outstanding(Confirms& confirms) { outstanding_.push_back(confirms); }
  /// Has `wait` called when there may be memory for more unacknowledged deliveries.
  void await_unacked_room(ReliefWait& wait);
  [[nodiscard]] Memory::Holdings holdings() const;

 private:
  friend class ArrivingMessage;
  friend class ConsumerLinks;
  friend class Sessions;

  void review();
  void watch_token();
  void on_token_expired();

  Sessions& sessions_;
  std::uint64_t id_;
  std::shared_ptr<broker::Vhost> vhost_;
  Rights rights_;
  ClientChanges changes_;
  OnEvicted on_evicted_;
  boost::intrusive::list<Reviewed, boost::intrusive::constant_time_size<false>> reviewed_;
  Confirms::Outstanding outstanding_;
  std::set<broker::ObjectId> exclusive_queues_;
  broker::ObjectId pruned_to_{};
  std::size_t consumers_ = 0;
  std::uint64_t arriving_messages_ = 0;
  bool closing_ = false;
  bool passes_memory_alarm_ = false;
  Deadline token_expiry_{[this] { on_token_expired(); }};
  MessageCounts past_counts_{broker().sampler()};
};

/// A name that no client can guess, such as "amq.gen-Jzt7…".
[[nodiscard]] std::string random_name(std::string_view prefix);

}  // namespace waybill::session
