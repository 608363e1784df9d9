#include "broker/scheduler.h"

#include <algorithm>

namespace waybill::broker {
namespace {

/// By stage. Delivering a message takes up to twice as long as storing it, and has to keep up.
constexpr std::array<Work, kStages> kShares = {450'000, 150'000, 250'000, 200'000, 900'000};
/// While many clients ask at once, input borrows this from the deliveries, so that the last of them
/// does not wait for the deliveries to all the others. Under lasting load it does not.
constexpr Work kLoan = 700'000;
constexpr int kLoansInARowMax = 16;
/// What a task gets at a time while others wait.
constexpr Work kQuantum = 40'000;
constexpr Duration kRetryAfter = std::chrono::milliseconds(5);
/// So many groups may stay when they are empty, which spares a busy vhost an allocation a turn.
constexpr std::size_t kIdleGroupsMax = 8;

}  // namespace

class Scheduler::Started final : public Task {
 public:
  Started(Scheduler& owner, Stage stage, ObjectId vhost, std::function<Progress()> slice)
      : Task(stage, vhost), owner_(owner), slice_(std::move(slice)) {}

  Progress run() override {
    const Progress progress = slice_();
    if (progress == Progress::done) owner_.ended_.push_back(place_);
    return progress;
  }

 private:
  friend class Scheduler;

  Scheduler& owner_;
  std::function<Progress()> slice_;
  std::list<Started>::iterator place_;
};

Scheduler::Scheduler(WorkMeter& meter) : meter_(meter) {}

Scheduler::~Scheduler() = default;

/// The two lines take turns by work, so that many quick tasks do not each wait for a whole slice.
Task& Scheduler::Group::take_next() {
  serves_quick = !quick.empty() && (lengthy.empty() || quick_work < kQuantum);
  if (!serves_quick) quick_work = 0;
  Line& line = serves_quick ? quick : lengthy;
  Task& task = line.front();
  line.pop_front();
  return task;
}

void Scheduler::enqueue(Task& task, Size size) {
  Group& group = of(task.stage_).groups[task.vhost_];
  (size == Size::quick ? group.quick : group.lengthy).push_back(task);
}

void Scheduler::wake_by(Task& task, WallTime at) {
  if (task.by_time_.is_linked() && task.wake_at_ <= at) return;
  task.by_time_.unlink();
  task.wake_at_ = at;
  sleepers_.insert(task);
}

void Scheduler::hurry(Task& task) {
  task.in_line_.unlink();
  urgent_.push_back(task);
}

void Scheduler::start(Stage stage, ObjectId vhost, std::function<Progress()> slice) {
  Started& task = started_.emplace_front(*this, stage, vhost, std::move(slice));
  task.place_ = started_.begin();
  wake(task);
}

Scheduler::Group* Scheduler::next_group(StageTasks& tasks) {
  auto& groups = tasks.groups;
  auto next = groups.upper_bound(tasks.last_served);
  for (std::size_t left = groups.size(); left > 0; --left) {
    if (next == groups.end()) next = groups.begin();
    if (!next->second.empty()) {
      tasks.last_served = next->first;
      return &next->second;
    }
    next = groups.size() > kIdleGroupsMax ? groups.erase(next) : std::next(next);
  }
  return nullptr;
}

void Scheduler::run_slice(Task& task, Work amount) {
  const WorkMeter::Slice slice(meter_, amount);
  run_task(task);
}

void Scheduler::run_task(Task& task) {
  meter_.add(cost::kMessage);
  const Progress progress = task.run();
  if (progress == Progress::done) return;
  // It may have woken itself, but it knows best now.
  task.in_line_.unlink();
  progress == Progress::more ? enqueue(task, Size::lengthy)
                             : of(task.stage_).waiting.push_back(task);
}

void Scheduler::run(Stage stage, WallTime now) {
  while (!sleepers_.empty() && sleepers_.begin()->wake_at_ <= now) {
    Task& task = *sleepers_.begin();
    task.by_time_.unlink();
    wake(task);
  }
  if (turn_asked_by_ <= now) turn_asked_by_ = kNever;
  StageTasks& tasks = of(stage);
  tasks.retry_took_turns = !tasks.retrying.empty();
  if (tasks.retrying.empty()) tasks.retrying.swap(tasks.waiting);

  const Work repaid = stage == Stage::deliveries ? std::exchange(borrowed_, 0) : 0;
  run_share(tasks, kShares[static_cast<std::size_t>(stage)] - repaid);
  if (stage == Stage::input) borrow_for_requests(tasks);
  for (const auto place : std::exchange(ended_, {})) started_.erase(place);
}

void Scheduler::borrow_for_requests(StageTasks& input) {
  if (std::ranges::all_of(input.groups, [](auto& one) { return one.second.quick.empty(); })) {
    loans_ = std::max(loans_ - 1, 0);
  } else if (loans_ < kLoansInARowMax) {
    ++loans_;
    run_share(input, borrowed_ = kLoan);
  }
}

void Scheduler::run_share(StageTasks& tasks, Work amount) {
  const WorkMeter::Slice share(meter_, amount);
  for (bool retries = true; !meter_.slice_is_used(); retries = !retries) {
    Group* group = retries && !tasks.retrying.empty() ? nullptr : next_group(tasks);
    if (group == nullptr && tasks.retrying.empty()) break;
    Task& task = group != nullptr ? group->take_next() : tasks.retrying.front();
    task.in_line_.unlink();
    const bool alone =
        tasks.retrying.empty() && tasks.groups.size() <= kIdleGroupsMax &&
        std::ranges::all_of(tasks.groups, [](auto& one) { return one.second.empty(); });
    const Work before = meter_.done();
    alone ? run_task(task) : run_slice(task, kQuantum);
    run_urgent();
    if (group != nullptr && group->serves_quick) group->quick_work += meter_.done() - before;
  }
}

void Scheduler::run_quick_deliveries(ObjectId vhost) {
  run_urgent();
  const auto found = of(Stage::deliveries).groups.find(vhost);
  if (found == of(Stage::deliveries).groups.end()) return;
  for (Line& quick = found->second.quick; !quick.empty();) {
    Task& task = quick.front();
    quick.pop_front();
    run_slice(task, 4 * kQuantum);
    run_urgent();
    if (meter_.slice_is_used()) return;
  }
}

void Scheduler::run_hurried() {
  const WorkMeter::Slice slice(meter_, 4 * kQuantum);
  // A task may hurry others, or itself, while it runs.
  while (!urgent_.empty()) {
    Task& task = urgent_.front();
    urgent_.pop_front();
    // The first steps are owed to whoever hurried it. More would let a wide fanout take long.
    run_slice(task, meter_.slice_is_used() ? cost::kMove : kQuantum);
  }
}

bool Scheduler::has_tasks(Stage stage) const {
  const StageTasks& tasks = stages_[static_cast<std::size_t>(stage)];
  return !tasks.waiting.empty() || !tasks.retrying.empty() ||
         std::ranges::any_of(tasks.groups, [](const auto& one) { return !one.second.empty(); });
}

WallTime Scheduler::next_turn(WallTime now) const {
  if (!urgent_.empty()) return now;
  WallTime next = std::min(turn_asked_by_, first_wake());
  for (const StageTasks& tasks : stages_) {
    const auto is_ready = [](const auto& one) { return !one.second.empty(); };
    if (!tasks.retrying.empty() || std::ranges::any_of(tasks.groups, is_ready)) return now;
    if (tasks.retry_took_turns && !tasks.waiting.empty()) next = std::min(next, now + kRetryAfter);
  }
  return next;
}

}  // namespace waybill::broker
