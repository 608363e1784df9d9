#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "access/users.h"
#include "broker/queues/spared_queues.h"
#include "broker/timers/timers.h"
#include "broker/vhost.h"
#include "store/store.h"

namespace waybill::broker {

struct Options {
  std::uint64_t seed = 0;  ///< For ids and jitter. It must differ from one start to the next.
  std::chrono::milliseconds publish_id_window = std::chrono::hours(1);
};

/// Empty unless every vhost has an exchange of that name.
[[nodiscard]] std::string_view standard_exchange_type(std::string_view name);

/// All vhosts and users, on one store. It has no sockets and reads no clock.
///
/// One thread uses it, in turns: `set_time`, any calls, `run`, `end_turn`. A pointer to a queue or
/// an exchange stays valid to the end of the turn; to keep one longer, keep its id.
class Broker {
 public:
  using Vhosts = std::map<std::string, std::unique_ptr<Vhost>, std::less<>>;
  using Progress = Queue::Progress;

  /// Does a slice of some long work, and says whether there is `more`, or it is `waiting`.
  using Task = std::function<Progress()>;

  /// A new store gets the vhost "/", and no user.
  Broker(store::Store& store, const Options& options, WallTime now);
  Broker(const Broker&) = delete;
  Broker& operator=(const Broker&) = delete;
  ~Broker();

  [[nodiscard]] store::Store& store() const { return store_; }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] WallTime now() const { return now_; }
  [[nodiscard]] WallTime started_at() const { return started_at_; }

  /// By a clock that is never set.
  [[nodiscard]] Duration uptime() const { return uptime_; }

  /// Whether the store was empty at the start, so that the first user is still to be made.
  [[nodiscard]] bool is_new() const { return is_new_; }

  [[nodiscard]] access::Users& users() { return users_; }
  [[nodiscard]] Counters& totals() { return totals_; }
  [[nodiscard]] Activity& activity() { return activity_; }
  [[nodiscard]] Timers& timers() { return timers_; }
  [[nodiscard]] SparedQueues& spared_queues() { return spared_queues_; }

  [[nodiscard]] const Vhosts& vhosts() const { return vhosts_; }
  [[nodiscard]] Vhost* find_vhost(std::string_view name) const;
  [[nodiscard]] Holder* find_holder(ObjectId id) const;

  /// Makes a vhost with the standard exchanges, or changes the one that exists.
  Vhost& put_vhost(std::string_view name, Vhost::Info info);

  /// With all that is in it, and every permission for it.
  void delete_vhost(Vhost& vhost);

  /// Called first, to end the connections that use the vhost.
  std::function<void(const Vhost&)> on_deleting_vhost;

  /// Gives deliveries back to their queues. They come oldest first. Some of their moves may be put
  /// off; they are all made once `returns_made` has reached the result.
  std::uint64_t give_back(std::span<const Delivery> deliveries, Return how);
  [[nodiscard]] std::uint64_t returns_made() const { return returns_made_; }

  /// The same within this turn, ahead of the moves that are put off. The caller bounds the work.
  void give_back_now(std::span<const Delivery> deliveries, Return how);

  /// For a stop: makes the moves that `give_back` put off, however far behind the disk is.
  void finish_returns();

  /// Whether publishers should wait.
  [[nodiscard]] bool congested() const { return !returning_.empty() || store_.congested(); }

  /// Whether even the broker's own moves should wait.
  [[nodiscard]] bool overloaded() const { return store_.congested(2); }

  /// Runs `task` once a turn, until it is done.
  void start(Task task) {
    tasks_.push_back(std::move(task));
    wants_turn_ = true;
  }

  /// Calls `then` when all changes so far are safe, at the end of some turn.
  void when_committed(std::function<void()> then);

  void set_time(WallTime now, Duration uptime);

  /// Delivers what consumers have room for, and enforces length limits.
  void settle();

  /// Does a slice of all the work that needs no client: deliveries, timers and tasks.
  void run();

  /// Commits the turn. Returns when the next is wanted, unless a client or a job comes first.
  [[nodiscard]] WallTime end_turn();

  // What follows is for the broker's own parts.

  void add_runnable(Queue& queue) { runnable_.push_back(&queue); }

  /// Asks for `settle` before the next message is looked at, and not just once a turn.
  void note_urgent() { urgent_ = true; }
  void settle_urgent() {
    if (urgent_) settle();
  }

  /// Whether timers that fell due while the broker was down are still being fired.
  [[nodiscard]] bool catching_up() const { return timers_.has_due_before(started_at_); }

  [[nodiscard]] ObjectId new_object_id();
  [[nodiscard]] double chance();
  [[nodiscard]] std::uint64_t next_route_mark() { return ++route_mark_; }
  Vhost& add_vhost(ObjectId id, std::string name, Vhost::Info info);
  void enrol(Holder& holder);
  void bury(std::unique_ptr<Holder> holder);

  std::vector<Holder*> route_scratch;
  std::uint64_t delivered_bytes = 0;
  int overflow_depth = 0;

  /// Counts since the start.
  struct {
    std::uint64_t declared = 0;
    std::uint64_t created = 0;
    std::uint64_t deleted = 0;
  } queue_churn;

  /// These grow when a queue or exchange is deleted, and when a policy changes.
  std::uint64_t topology_version = 0;
  std::uint64_t policy_version = 0;

 private:
  struct Returned {
    Delivery delivery;
    Return how{};
  };

  [[nodiscard]] std::uint64_t random();
  void move_back(const Returned& returned);
  void move_returns(std::size_t count, bool always);
  void run_tasks();

  store::Store& store_;
  Options options_;
  WallTime now_;
  WallTime started_at_;
  Duration uptime_{};
  Counters totals_;
  Activity activity_{totals_};
  Timers timers_;
  SparedQueues spared_queues_{*this};
  access::Users users_;
  Vhosts vhosts_;
  boost::unordered_flat_map<ObjectId, Holder*> holders_;
  std::vector<std::unique_ptr<Holder>> buried_;
  bool is_new_ = false;

  std::vector<Queue*> runnable_;
  std::vector<Queue*> put_off_;  ///< They ran this turn, and have more to do.
  bool urgent_ = false;
  bool wants_turn_ = false;
  WallTime timers_at_ = kNever;
  std::deque<Returned> returning_;
  std::uint64_t returns_made_ = 0;
  std::vector<Task> tasks_;
  std::deque<std::pair<store::Offset, std::function<void()>>> awaiting_commit_;
  std::uint64_t route_mark_ = 0;
  std::uint64_t draws_ = 0;
};

}  // namespace waybill::broker
