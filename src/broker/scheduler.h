#pragma once

#include <array>
#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>
#include <functional>
#include <list>
#include <map>

#include "base/work.h"
#include "broker/types.h"

namespace waybill::broker {

/// What a task says after a slice.
enum class Progress : std::uint8_t {
  done,
  more,     ///< It stopped to let others run.
  waiting,  ///< For the disk or the like. It is tried again on each later turn.
};

/// The kinds of work in a turn, in their order. Each has a share of the turn to itself.
enum class Stage : std::uint8_t { input, returns, timers, background, deliveries };
inline constexpr std::size_t kStages = static_cast<std::size_t>(Stage::deliveries) + 1;

/// Work that can be long, and so is done in slices. Destroying a task takes it off the schedule.
class Task {
 public:
  /// `vhost` is whose turn it takes. A task of no vhost has the id 0.
  Task(Stage stage, ObjectId vhost) : stage_(stage), vhost_(vhost) {}
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  /// Does at least one step, and goes on until the meter's slice is used. It must count its work
  /// there, and must not destroy itself.
  [[nodiscard]] virtual Progress run() = 0;

  [[nodiscard]] bool is_scheduled() const { return in_line_.is_linked(); }
  /// Counts from the next time that it is scheduled.
  void set_vhost(ObjectId vhost) { vhost_ = vhost; }
  void cancel() {
    in_line_.unlink();
    by_time_.unlink();
  }

 private:
  friend class Scheduler;
  using Unlinking = boost::intrusive::link_mode<boost::intrusive::auto_unlink>;

  Stage stage_;
  ObjectId vhost_;
  WallTime wake_at_;
  boost::intrusive::list_member_hook<Unlinking> in_line_;
  boost::intrusive::set_member_hook<Unlinking> by_time_;
};

/// Gives each turn a budget of about a millisecond of work, and shares it among the tasks.
///
/// Within a stage, vhosts take turns. Within a vhost, tasks that are expected to be quick alternate
/// with those that are long, so a quick one never waits for a round of all the long ones.
class Scheduler {
 public:
  enum class Size : std::uint8_t { quick, lengthy };

  explicit Scheduler(WorkMeter& meter);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  /// Does nothing if the task is scheduled already.
  void wake(Task& task, Size size = Size::quick) {
    if (!task.is_scheduled()) enqueue(task, size);
  }
  /// Wakes it at that time, or at an earlier one that was asked for and has not come.
  void wake_by(Task& task, WallTime at);
  /// For a waiting task whose wait may end without any other reason for a turn.
  void ask_for_turn_by(WallTime at) { turn_asked_by_ = std::min(turn_asked_by_, at); }
  /// Has it run by the next `run_urgent`, which a client's next message waits for.
  void hurry(Task& task);
  /// Runs `slice` as a task until it is done.
  void start(Stage stage, ObjectId vhost, std::function<Progress()> slice);

  /// Runs one stage's share of the turn.
  void run(Stage stage, WallTime now);
  /// Runs a vhost's quick deliveries, within the caller's slice.
  void run_quick_deliveries(ObjectId vhost);
  void run_urgent() {
    if (!urgent_.empty()) run_hurried();
  }
  /// Whether a task of that stage is scheduled, also if it is waiting.
  [[nodiscard]] bool has_tasks(Stage stage) const;

  /// The earliest time that `wake_by` was given, of those that have not come.
  [[nodiscard]] WallTime first_wake() const {
    return sleepers_.empty() ? kNever : sleepers_.begin()->wake_at_;
  }
  /// When the next turn is wanted, if nothing else happens first.
  [[nodiscard]] WallTime next_turn(WallTime now) const;

 private:
  using Line = boost::intrusive::list<
      Task, boost::intrusive::member_hook<Task, decltype(Task::in_line_), &Task::in_line_>,
      boost::intrusive::constant_time_size<false>>;
  struct Earlier {
    bool operator()(const Task& left, const Task& right) const {
      return left.wake_at_ < right.wake_at_;
    }
  };
  using Sleepers = boost::intrusive::multiset<
      Task, boost::intrusive::member_hook<Task, decltype(Task::by_time_), &Task::by_time_>,
      boost::intrusive::compare<Earlier>, boost::intrusive::constant_time_size<false>>;

  /// The tasks of one vhost in one stage.
  struct Group {
    Line quick;
    Line lengthy;
    bool serves_quick = false;  ///< Whether the task that was taken last is a quick one.
    Work quick_work = 0;        ///< Since a lengthy one had its turn.

    [[nodiscard]] bool empty() const { return quick.empty() && lengthy.empty(); }
    [[nodiscard]] Task& take_next();
  };
  struct StageTasks {
    std::map<ObjectId, Group> groups;
    ObjectId last_served{};
    Line waiting;
    Line retrying;                  ///< Those that were waiting and are still to be tried.
    bool retry_took_turns = false;  ///< So an event may have come after a task was tried.
  };
  class Started;

  [[gnu::noinline]] void enqueue(Task& task, Size size);
  [[gnu::noinline]] void run_hurried();
  [[nodiscard]] static Group* next_group(StageTasks& tasks);
  void run_share(StageTasks& tasks, Work amount);
  void borrow_for_requests(StageTasks& input);
  void run_slice(Task& task, Work amount);
  void run_task(Task& task);
  [[nodiscard]] StageTasks& of(Stage stage) { return stages_[static_cast<std::size_t>(stage)]; }

  WorkMeter& meter_;
  std::array<StageTasks, kStages> stages_;
  Line urgent_;
  Work borrowed_ = 0;  ///< By this turn's input.
  int loans_ = 0;
  Sleepers sleepers_;
  WallTime turn_asked_by_ = kNever;
  std::list<Started> started_;
  std::vector<std::list<Started>::iterator> ended_;
};

}  // namespace waybill::broker
