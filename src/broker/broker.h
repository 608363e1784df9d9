#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "access/users.h"
#include "broker/events.h"
#include "broker/groups/group_cache.h"
#include "broker/history/sampler.h"
#include "broker/history/statistics.h"
#include "broker/ignored_arguments.h"
#include "broker/moves.h"
#include "broker/queues/spared_queues.h"
#include "broker/registry.h"
#include "broker/scheduler.h"
#include "broker/streams/offset_header.h"
#include "broker/streams/row_cache.h"
#include "broker/timers/prepared_runs.h"
#include "broker/timers/test_clock.h"
#include "broker/vhost.h"
#include "store/store.h"

namespace waybill::broker {

struct Options {
  std::uint64_t seed = 0;  ///< For ids and jitter. It must differ from one start to the next.
  std::chrono::milliseconds publish_id_window = std::chrono::hours(1);
  std::uint64_t group_cache_bytes = 16U << 20U;
  std::uint64_t history_bytes_max = 64U << 20U;
  bool has_test_clock = false;
  std::optional<WallTime> test_clock_start;  ///< Empty for the real time.
};

/// Empty unless every vhost has an exchange of that name.
[[nodiscard]] std::string_view standard_exchange_type(std::string_view name);

/// All vhosts and users, on one store. It has no sockets and reads no clock.
///
/// One thread uses it, in turns: `set_time`, any calls, `run`, `end_turn`. A pointer to a queue or
/// an exchange stays valid to the end of the turn; to keep one longer, keep its id.
class Broker {
 public:
  using Vhosts = std::map<std::string, std::shared_ptr<Vhost>, std::less<>>;

  /// A new store gets the vhost "/", and no user.
  Broker(store::Store& store, const Options& options, WallTime now);
  Broker(const Broker&) = delete;
  Broker& operator=(const Broker&) = delete;
  ~Broker();

  [[nodiscard]] store::Store& store() const { return store_; }
  [[nodiscard]] WorkMeter& meter() const { return store_.meter(); }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] Scheduler& scheduler() { return scheduler_; }
  [[nodiscard]] Events& events() { return events_; }
  [[nodiscard]] IgnoredArguments& ignored_arguments() { return ignored_arguments_; }
  [[nodiscard]] Moves& moves() { return moves_; }
  [[nodiscard]] GroupCache& group_cache() { return group_cache_; }
  [[nodiscard]] RowCache& row_cache() { return row_cache_; }
  [[nodiscard]] OffsetHeader& offset_header() { return offset_header_; }
  [[nodiscard]] Registry& registry() { return registry_; }
  [[nodiscard]] Statistics& statistics() { return statistics_; }
  [[nodiscard]] Sampler& sampler() { return sampler_; }
  [[nodiscard]] Random& random() { return random_; }
  [[nodiscard]] access::Users& users() { return users_; }
  /// Those that belong to no vhost.
  [[nodiscard]] Parameters& parameters() { return parameters_; }
  [[nodiscard]] const Parameters& parameters() const { return parameters_; }
  [[nodiscard]] ParameterWatchers& parameter_watchers() { return parameter_watchers_; }
  [[nodiscard]] SparedQueues& spared_queues() { return spared_queues_; }
  [[nodiscard]] PreparedRuns& prepared_runs() { return prepared_runs_; }

  [[nodiscard]] WallTime now() const { return now_; }
  [[nodiscard]] WallTime started_at() const { return started_at_; }
  /// The start, or the last time that the clock leapt ahead, as it does after a suspend.
  [[nodiscard]] WallTime resumed_at() const { return resumed_at_; }
  /// By a clock that is never set.
  [[nodiscard]] Duration uptime() const { return uptime_; }
  /// What to tell the store: `now`, without the advances of a test clock.
  [[nodiscard]] WallTime store_time() const {
    return test_clock_ ? test_clock_->unadvanced() : now_;
  }
  /// Null unless the options ask for one. Then `now` and `uptime` are its own.
  [[nodiscard]] TestClock* test_clock() const { return test_clock_.get(); }
  /// Whether the store was empty at the start, so that the first user is still to be made.
  [[nodiscard]] bool is_new() const { return is_new_; }

  [[nodiscard]] const Vhosts& vhosts() const { return vhosts_; }
  [[nodiscard]] Vhost* find_vhost(std::string_view name) const;
  /// Makes a vhost with the standard exchanges, or changes the one that exists.
  Vhost& put_vhost(std::string_view name, Vhost::Info info);
  /// With every permission for it. It is gone at once, and what was in it is removed in slices.
  /// Whoever still uses it must keep a `shared_ptr`, and should stop once it is `deleted`.
  void delete_vhost(Vhost& vhost);
  /// Told after the name is gone, to end the connections that use the vhost.
  void on_deleting_vhost(std::function<void(const Vhost&)> listener) {
    on_deleting_vhost_ = std::move(listener);
  }

  /// Grows whenever some vhost's `consumer_timeouts_version` does.
  [[nodiscard]] std::uint64_t consumer_timeout_changes() const { return consumer_timeout_changes_; }

  /// Calls `then` when all changes so far are committed, at the end of some turn.
  void when_committed(std::function<void()> then);

  void set_time(WallTime now, Duration uptime);
  /// Runs this turn's share of all the work that needs no client: every stage after `input`.
  void run();
  /// Commits the turn. Returns when the next is wanted, unless a client or a job comes first.
  [[nodiscard]] WallTime end_turn();
  /// For a stop: makes the returns that were put off, however far behind the disk is.
  void finish_returns();

 private:
  friend class Definitions;
  friend class Policies;

  Vhost& add_vhost(ObjectId id, std::string name, Vhost::Info info);

  store::Store& store_;
  Options options_;
  WallTime now_;
  WallTime started_at_ = now_;
  WallTime resumed_at_ = now_;
  std::unique_ptr<TestClock> test_clock_;
  Duration uptime_{};
  Random random_;
  Statistics statistics_;
  Sampler sampler_{statistics_.totals, scheduler_, store_.meter(), started_at_,
                   options_.history_bytes_max};
  Moves moves_{store_, uptime_};
  GroupCache group_cache_{options_.group_cache_bytes};
  RowCache row_cache_;
  OffsetHeader offset_header_;
  SparedQueues spared_queues_{*this};
  access::Users users_;
  Parameters parameters_{*this, nullptr};
  ParameterWatchers parameter_watchers_;
  Vhosts vhosts_;
  Registry registry_{random_};
  Scheduler scheduler_;
  PreparedRuns prepared_runs_{*this};
  Events events_{*this};
  IgnoredArguments ignored_arguments_;
  bool is_new_ = false;
  std::uint64_t consumer_timeout_changes_ = 0;
  std::function<void(const Vhost&)> on_deleting_vhost_;
  std::deque<std::pair<store::Offset, std::function<void()>>> awaiting_commit_;
};

}  // namespace waybill::broker
