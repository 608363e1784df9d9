#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>

#include "server/server.h"

namespace waybill::admin {

/// Lets other threads have work done on the broker's thread. Each call blocks until its work is
/// done, so the work may use the caller's variables, and what it throws is thrown to the caller.
class Core {
 public:
  using Done = std::function<void()>;

  explicit Core(server::Server& server) : server_(server) {}

  /// Only for use inside work.
  [[nodiscard]] broker::Broker& broker() const { return server_.broker(); }

  void look(const std::function<void()>& work);
  /// Also waits until what the work changed is safe.
  void change(const std::function<void()>& work);
  /// The same, for work that is tried once a turn until it is `done`.
  void change_in_slices(const std::function<broker::Progress()>& slice);
  /// Waits until `start`, or something that it started, calls its argument.
  void await(const std::function<void(Done)>& start);
  /// The same, for a change that calls the argument once it is safe.
  void await_change(const std::function<void(Done)>& start);

  /// Ends every call, now and later, with a `Refusal`. Requires that the broker has had its last
  /// turn.
  void stop();
  [[nodiscard]] bool stopped();

 private:
  struct Waiter {
    bool done = false;
    bool changes = false;  ///< It counts among `uncommitted_changes_`.
    std::exception_ptr thrown;
  };

  void wait(const std::function<void(Waiter&)>& start);
  void admit_change(Waiter& waiter);
  void finish(Waiter& waiter);
  /// False if `work` threw, which finishes the waiter.
  bool attempt(Waiter& waiter, const std::function<void()>& work);

  server::Server& server_;
  int uncommitted_changes_ = 0;  ///< Belongs to the broker's thread.
  std::mutex mutex_;
  std::condition_variable changed_;
  bool stopped_ = false;
};

}  // namespace waybill::admin
