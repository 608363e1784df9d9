#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "server/server.h"

namespace waybill::admin {

/// Lets other threads have work done on the broker's thread, as tasks of its scheduler. Each call
/// blocks until its work is done, so the work may use the caller's variables, and what it throws is
/// thrown to the caller.
///
/// Anything may be deleted between two slices, so keep names and ids, and no pointers.
class Core {
 public:
  using Done = std::function<void()>;
  /// See `broker::Task::run`.
  using Slice = std::function<broker::Progress()>;
  /// Does one small thing, and returns whether more may follow.
  using Step = std::function<bool()>;

  /// While nothing can be committed, a change is soon refused, unless it frees space.
  enum class Change : bool { ordinary, frees_space };

  /// While it lives, events name that user as the cause of the work that this thread asks for.
  class Caller {
   public:
    explicit Caller(const std::string& user);
    Caller(const Caller&) = delete;
    Caller& operator=(const Caller&) = delete;
    ~Caller();
  };

  explicit Core(server::Server& server) : server_(server) {}

  /// Only for use inside work.
  [[nodiscard]] broker::Broker& broker() const { return server_.broker(); }
  /// Only for use inside work: takes steps until the slice is used. It counts a few look-ups for
  /// each, and a step that does more must count the rest.
  [[nodiscard]] broker::Progress take_steps(const Step& step) const;

  /// Only for use inside work. All of one user's publishes count as one source.
  [[nodiscard]] store::Throttle& throttle_of(const std::string& user);

  /// Only for use inside work. Null while an earlier result lives, so that imports take turns.
  [[nodiscard]] std::shared_ptr<const void> try_begin_import();

  void look(const std::function<void()>& work);
  void look_in_slices(const Slice& slice);
  void look_in_steps(const Step& step);
  /// These also wait until what the work changed is committed.
  void change(const std::function<void()>& work, Change kind = Change::ordinary);
  void change_in_slices(const Slice& slice, Change kind = Change::ordinary);
  /// Waits until `start`, or something that it started, calls its argument.
  void await(const std::function<void(Done)>& start);
  /// The same, for a change that calls the argument once it is committed.
  void await_change(const std::function<void(Done)>& start, Change kind);

  /// Ends every call, now and later, with a `Refusal`. Requires that the broker has had its last
  /// turn.
  void stop();
  [[nodiscard]] bool stopped();

 private:
  struct Waiter {
    bool done = false;
    bool changes = false;  ///< It counts among `uncommitted_changes_`.
    std::exception_ptr thrown;
    /// Set once its change is made, if the commit may never come and its thread is needed.
    std::optional<std::chrono::steady_clock::time_point> gives_up_at;
  };
  using SharedWaiter = std::shared_ptr<Waiter>;

  /// Runs `slice` as a task, and waits until something finishes its waiter.
  void wait(const std::function<broker::Progress(const SharedWaiter&)>& slice);
  [[nodiscard]] bool has_too_many_stalled() const;
  void admit_change(Waiter& waiter, Change kind);
  void finish_when_committed(const SharedWaiter& waiter, Change kind);
  void finish(Waiter& waiter);

  server::Server& server_;
  int uncommitted_changes_ = 0;                       ///< Belongs to the broker's thread.
  std::map<std::string, store::Throttle> throttles_;  ///< So does this.
  std::weak_ptr<const void> import_;                  ///< And this.
  std::mutex mutex_;
  std::condition_variable changed_;
  bool stopped_ = false;
};

}  // namespace waybill::admin
