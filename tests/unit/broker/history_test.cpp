// The history of figures is exact where it promises to be, and keeps within its memory.

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "broker/history/oldest_ready.h"
#include "sim/sim_store.h"
#include "sim_broker.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

using namespace std::chrono_literals;

/// The ages and steps at which samples are exact while there is memory.
constexpr std::array<std::array<Second, 2>, 5> kExactRanges = {
    {{5, 1}, {600, 5}, {3600, 60}, {28'800, 600}, {86'400, 1800}}};

SampleTimes times_back_from(Second now, Second age, Second step) {
  return {now / step * step, step, static_cast<std::size_t>((age / step) + 1)};
}

TEST(Timeline, IsExactAtItsStepsAndNeverAheadBetweenThem) {
  std::mt19937_64 random(1);
  const auto up_to = [&random](std::int64_t most) {
    return static_cast<std::int64_t>(random() % most);
  };
  constexpr Second kStart = 1'700'000'017;
  Timeline timeline;
  Reading latest;
  std::map<Second, Reading> before;
  Second now = kStart;
  for (; now < kStart + (2 * kHistorySeconds); now += 1 + up_to(6)) {
    before[now] = latest;
    Reading change;
    change[Figure::published] = up_to(100'000);
    change[Figure::ready] = up_to(2001) - 1000;
    change[Figure::routed_on] = up_to(2) << 40U;
    latest += change;
    timeline.add(now, change);
    if (timeline.is_full()) timeline.thin(now, Archive::kAllowanceMax);
  }
  before[now] = latest;
  timeline.thin(now, Archive::kAllowanceMax);
  for (const auto& [age, step] : kExactRanges) {
    const SampleTimes times = times_back_from(now, age, step);
    const std::vector<Reading> samples = timeline.samples(latest, times);
    for (std::size_t at = 0; at < times.count; ++at) {
      ASSERT_EQ(samples[at], before.lower_bound(times[at])->second) << step << " " << at;
    }
  }
  const SampleTimes times = times_back_from(now, kHistorySeconds, 60);
  const std::vector<Reading> samples = timeline.samples(latest, times);
  for (std::size_t at = 0; at < times.count; ++at) {
    ASSERT_LE(samples[at][Figure::published],
              before.lower_bound(times[at])->second[Figure::published]);
    ASSERT_GE(samples[at][Figure::published],
              before.lower_bound(times[at] - 1800)->second[Figure::published]);
  }
  const Reading trend = timeline.since(now - kRateSeconds);
  timeline.thin(now, 0);
  EXPECT_LT(timeline.bytes(), 300);
  EXPECT_EQ(timeline.since(now - kRateSeconds), trend);
}

TEST(Timeline, TakesAChangeForAnEarlierSecond) {
  Timeline timeline;
  for (const Second second : {500, 100, 300, 100}) timeline.add(second, {{second}});
  for (const auto& [second, sum] : {std::pair{501, 0}, {301, 500}, {101, 800}, {100, 1000}}) {
    EXPECT_EQ(timeline.since(second)[Figure::published], sum);
  }
}

/// Queues that all take, deliver and ack about 100 messages a second, with no real messages.
class BusyQueues {
 public:
  BusyQueues(int count, std::uint64_t bytes_max)
      : broker_(store_.store, {.history_bytes_max = bytes_max}, SimBroker::kStartTime) {
    for (int queue = 0; queue < count; ++queue) {
      queues_.push_back(*broker_.find_vhost("/")->declare_queue({.name = std::to_string(queue)}));
    }
  }

  /// Only the seconds that the history can tell apart at the end are run.
  void run_a_day() {
    for (Second left = kKeptSeconds; left > 0;) {
      Second step = 1800;
      for (const auto& [age, finer] : kExactRanges) {
        if (left <= age + 1800 && left % finer == 0 && (left <= age || finer >= 60))
          step = std::min(step, finer);
      }
      for (Queue* queue : queues_) work(*queue, step);
      pass(step);
      left -= step;
    }
  }

  void pass(Second seconds) {
    uptime_ += std::chrono::seconds(seconds);
    do {
      const Work before = broker_.meter().done();
      broker_.set_time(SimBroker::kStartTime + uptime_, uptime_);
      broker_.run();
      ASSERT_LT(broker_.meter().done() - before, 1'000'000);
      peak_bytes_ = std::max(peak_bytes_, sampler().bytes());
    } while (broker_.scheduler().has_tasks(Stage::background));
  }

  /// How many of the samples of the first queue differ from the one after.
  [[nodiscard]] std::size_t distinct_samples(Second age, Second step) {
    const History history = sampler().history_of(*queues_.front());
    auto samples =
        history.changes.samples(history.latest, times_back_from(sampler().second(), age, step));
    return samples.size() - std::ranges::unique(samples).size();
  }

  [[nodiscard]] Sampler& sampler() { return broker_.sampler(); }
  [[nodiscard]] Queue& first() const { return *queues_.front(); }
  [[nodiscard]] std::uint64_t peak_bytes() const { return peak_bytes_; }

 private:
  static void work(Queue& queue, Second seconds) {
    queue.note_activity();
    // Counting billions one at a time would take too long.
    auto& counters = const_cast<Counters&>(queue.counters());
    for (const auto counter : {&Counters::published, &Counters::pushed, &Counters::acked}) {
      counters.*counter += 100 * seconds;
    }
    counters.redelivered += seconds;
    counters.got += seconds;
  }

  sim::SimDisk disk_{1};
  sim::SimStore store_{disk_, 1};
  Broker broker_;
  std::vector<Queue*> queues_;
  Duration uptime_{};
  std::uint64_t peak_bytes_ = 0;
};

TEST(Sampler, ADayOfTenThousandBusyQueuesFitsWithNoLossOfDetail) {
  BusyQueues queues(10'000, Options().history_bytes_max);
  queues.pass(10);
  EXPECT_EQ(queues.sampler().bytes(), 0);
  queues.run_a_day();
  RecordProperty("peak_bytes", std::to_string(queues.peak_bytes()));
  EXPECT_LE(queues.peak_bytes(), 64U << 20U);
  for (const auto& [age, step] : kExactRanges) {
    EXPECT_GE(queues.distinct_samples(age, step), age / step) << step;
  }
  queues.pass(kKeptSeconds + 1);
  EXPECT_LT(queues.sampler().bytes(), 10'000 * 200);
}

TEST(Sampler, WithLittleMemoryTheHistoryGetsCoarserAndRatesStayExact) {
  // As much for each as 100,000 queues have with a `memory-max` of 384 MiB.
  constexpr std::uint64_t kBytesMax = 1000UL * 500;
  BusyQueues queues(1000, kBytesMax);
  queues.run_a_day();
  RecordProperty("peak_bytes", std::to_string(queues.peak_bytes()));
  EXPECT_LE(queues.peak_bytes(), kBytesMax);
  EXPECT_GE(queues.distinct_samples(kHistorySeconds, 60), 3);
  EXPECT_EQ(queues.sampler().trend_of(queues.first())[Figure::acked], 100 * kRateSeconds);
}

class Histories : public testing::Test {
 protected:
  Queue& declare(const std::string& name, const amqp::TableBuilder& arguments = {}) {
    return **root().declare_queue(
        {.name = name, .durable = true, .arguments = std::string(arguments.view().raw())});
  }
  void publish(std::string_view queue, int count) {
    for (; count > 0; --count) sim_.publish({"", queue}, {.delivery_mode = 2}, "m");
    sim_.settle();
  }
  [[nodiscard]] Vhost& root() const { return *sim_.broker().find_vhost("/"); }

  /// At each of the last hours, newest first.
  [[nodiscard]] std::vector<std::int64_t> ready_by_hour(const History& history,
                                                        Second hours) const {
    std::vector<std::int64_t> counts;
    const SampleTimes times{sim_.broker().sampler().second(), 3600,
                            static_cast<std::size_t>(hours)};
    for (const Reading& one : history.changes.samples(history.latest, times)) {
      counts.push_back(one[Figure::ready]);
    }
    return counts;
  }

  SimBroker sim_;
};

TEST_F(Histories, TotalsCountWhatWasRecoveredAndKeepWhatWasDeleted) {
  declare("kept");
  declare("doomed");
  publish("kept", 2);
  sim_.stop();
  sim_.start();
  sim_.advance(1h);
  publish("doomed", 5);
  sim_.advance(1h);
  root().delete_queue(*root().find_queue("doomed"));
  publish("kept", 1);
  sim_.advance(1h);
  Sampler& sampler = sim_.broker().sampler();
  EXPECT_EQ(sampler.summed_until(), sampler.second());
  const std::vector<std::int64_t> all{3, 7, 2, 2};
  EXPECT_EQ(ready_by_hour(sampler.history_of_totals(), 4), all);
  EXPECT_EQ(ready_by_hour(sampler.history_of(root()), 4), all);
  EXPECT_EQ(ready_by_hour(sampler.history_of(sim_.holder("kept")), 4),
            (std::vector<std::int64_t>{3, 2, 2, 2}));
}

TEST_F(Histories, SettingTheClockMovesNeitherRatesNorHistory) {
  const Queue& queue = declare("q");
  publish("q", 3);
  for (const auto step : {-48h, 96h}) {
    sim_.step_clock(step);
    EXPECT_EQ(sim_.broker().sampler().trend_of(queue)[Figure::published], 3);
  }
  sim_.advance(24h * 400);
  EXPECT_EQ(sim_.broker().sampler().trend_of(queue), Reading());
  EXPECT_EQ(ready_by_hour(sim_.broker().sampler().history_of(queue), 2),
            (std::vector<std::int64_t>{3, 3}));
}

TEST_F(Histories, TheOldestOfABacklogIsFoundAfterARestart) {
  declare("q", amqp::TableBuilder().add("x-retry-schedule", "1h"));
  const WallTime first = sim_.now;
  publish("q", 1);
  sim_.advance(1min);
  publish("q", 500);
  sim_.stop();
  sim_.start();
  const Queue& queue = *root().find_queue("q");
  sim_.run_until([&queue] { return !oldest_ready(queue).deferred; });
  EXPECT_EQ(oldest_ready(queue).since, first);
}

}  // namespace
}  // namespace waybill::broker
