// The real broker and sessions on every node, with several clients, tight limits and random faults.
// WAYBILL_SEEDS=10000 runs the long form; WAYBILL_SIM_LOG=1 shows the nodes' logs.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "cluster/applications.h"
#include "cluster/broker_service.h"
#include "cluster/faults.h"
#include "cluster/recurring_jobs.h"
#include "cluster/stream_users.h"
#include "sim/require.h"

namespace waybill::cluster {
namespace {

/// What a test of the checks changes, to put a fault back.
struct Build {
  store::Options store = BrokerService::store_options();
  std::uint64_t memory_bytes_max = BrokerService::kMemoryBytesMax;
};

/// The last segments stay, with the space of whatever was dropped from them.
bool has_empty_disk(const Machine& machine) {
  std::size_t segments = 0;
  std::size_t other_bytes = 0;
  for (const auto& [name, bytes] : machine.disk->contents()) {
    name.ends_with(".log") ? ++segments : other_bytes += bytes.size();
  }
  return segments <= 3 && other_bytes < BrokerService::kDiskBytes / 16;
}

/// A cluster in use, through faults and incidents, until every queue is empty.
class Installation {
 public:
  Installation(std::uint64_t seed, const Build& build)
      : cluster_(seed, seed % 8 == 0 ? 1 : 2, 3, build.store), random_(cluster_.random) {
    cluster_.make_service = [this, build](store::Store& store, store::Workers& workers) {
      auto service =
          std::make_unique<BrokerService>(store, workers, build.memory_bytes_max, random_.next(),
                                          server::Engine::Time{cluster_.wall_time(), cluster_.now});
      declare_topology(*service->broker().find_vhost("/"));
      recurring_.on_start(service->broker());
      StreamUsers::declare(*service->broker().find_vhost("/"));
      return service;
    };
    cluster_.on_tick = [this] { tick(); };
    if (seed % 3 == 0) cluster_.add_replica();
  }

  void run() {
    cluster_.run_for(Milliseconds(random_.between(1500, 3000)));
    for (int round = 0; round < 8; ++round) {
      if (random_.percent(30)) make_incident();
      cluster_.run_for(Milliseconds(random_.below(500)));
      if (random_.percent(70)) make_fault(cluster_);
      cluster_.run_for(Milliseconds(random_.below(random_.percent(30) ? 6000 : 600)));
      if (random_.percent(70)) cluster_.heal();
      start_some(cluster_, 75);
      cluster_.run_for(Milliseconds(random_.below(1500)));
    }
    drain();
  }

  [[nodiscard]] std::size_t acks() const { return books_.acks(); }

 private:
  /// The leader, or a node that does not know yet that it no longer is.
  [[nodiscard]] Machine* any_server() {
    Machine& machine = random_.pick(cluster_.machines);
    return machine.serving() && !machine.paused ? &machine : nullptr;
  }
  [[nodiscard]] static BrokerService& service_of(Machine& machine) {
    return static_cast<BrokerService&>(*machine.service);
  }

  void tick() {
    now_ = cluster_.wall_time();
    for (Machine& machine : cluster_.machines) {
      // A replica needs room for a copy beside its data.
      machine.disk->faults.capacity_bytes = (machine.replica ? 2 : 1) * BrokerService::kDiskBytes;
      machine.disk->faults.cold_percent = 5;
    }
    if (draining_) start_some(cluster_, 100);
    run_publishers();
    run_workers();
    run_recurring_jobs();
    run_stream_users();
    Machine* server = any_server();
    if (server == nullptr || draining_ || !random_.percent(10)) return;
    server->between_turns([&] { operate(*service_of(*server).broker().find_vhost("/"), random_); });
  }

  void run_publishers() {
    for (auto& publisher : publishers_) {
      if (publisher) publisher->read();
      if (publisher && (publisher->is_over() || draining_ || random_.below(300) == 0))
        publisher.reset();
      if (Machine* server = publisher || draining_ ? nullptr : any_server()) {
        publisher.emplace(service_of(*server).connect(), world());
      }
      if (publisher && publisher->unsent_bytes() < 20'000 && random_.percent(35))
        publisher->publish_any();
    }
  }

  void run_workers() {
    for (auto& worker : workers_) {
      // Until then they neither read nor answer.
      if (worker && now_ < workers_stall_until_) continue;
      if (worker) worker->read();
      if (worker && (worker->is_over() || (!draining_ && random_.below(200) == 0))) worker.reset();
      if (Machine* server = worker || now_ < workers_away_until_ ? nullptr : any_server()) {
        const auto prefetch =
            static_cast<std::uint16_t>(random_.percent(50) ? 0 : random_.between(1, 20));
        worker.emplace(service_of(*server).connect(), world(), server->node->status().epoch,
                       prefetch);
      }
      if (!worker) continue;
      if (draining_) worker->consume_everything();
      worker->answer(draining_ ? 0 : 10, draining_ ? SIZE_MAX : random_.below(40));
      if (!draining_ && random_.below(60) == 0) worker->close();
    }
  }

  void run_recurring_jobs() {
    recurring_.read(now_);
    Machine* server = draining_ || !random_.percent(5) ? nullptr : any_server();
    if (server != nullptr) recurring_.start_instance(service_of(*server).connect());
  }

  void run_stream_users() {
    streams_.run(!draining_);
    Machine* server = draining_ || !random_.percent(4) ? nullptr : any_server();
    if (server != nullptr) streams_.start_instance(service_of(*server).connect());
  }

  void make_incident() {
    auto& publisher = random_.pick(publishers_);
    if (!publisher) return;
    const auto choice = random_.below(4);
    if (choice == 0) return publisher->publish_interleaved(30);
    publisher->publish_burst(150, choice == 1);
    if (choice == 2) workers_stall_until_ = now_ + std::chrono::seconds(3);
    if (choice != 3) return;
    // A deploy: all leave together, and come back to a backlog in every queue.
    for (auto& worker : workers_) worker.reset();
    workers_away_until_ = now_ + std::chrono::seconds(2);
  }

  [[nodiscard]] bool is_empty() {
    Machine* leader = cluster_.leader();
    if (leader == nullptr || !cluster_.whole()) return false;
    broker::Broker& broker = service_of(*leader).broker();
    broker::Vhost& vhost = *broker.find_vhost("/");
    if (!broker.scheduler().has_tasks(broker::Stage::background) &&
        vhost.find_queue("fragile")->parked().tally().count +
                vhost.find_queue(kGroupedQueue)->parked().tally().count >
            0) {
      replay_parked(vhost);
    }
    std::ignore = vhost.find_queue("audit")->purge();
    recurring_.check_and_remove(vhost);
    streams_.check_and_remove(vhost);
    std::uint64_t left = vhost.find_exchange("later")->scheduled().tally().count;
    for (const auto& [name, queue] : vhost.queues()) {
      left += queue->ready().count + queue->unacked().count + queue->scheduled().tally().count +
              queue->parked().tally().count;
    }
    return left == 0 && broker.store().commit_offset() == broker.store().end();
  }

  void drain() {
    cluster_.heal();
    for (Machine& machine : cluster_.machines) machine.disk->revive();
    draining_ = true;
    cluster_.run_for(kHandoverTimeout);
    sim::require(cluster_.run_until([this] { return is_empty(); }), "the queues never empty");
    books_.require_all_arrived();

    workers_away_until_ = kNever;
    for (auto& worker : workers_) worker.reset();
    const auto all_is_given_back = [this] {
      Machine* leader = cluster_.leader();
      return leader != nullptr && service_of(*leader).ledger().memory_bytes() == 0 &&
             std::ranges::all_of(cluster_.machines, has_empty_disk);
    };
    sim::require(cluster_.run_until(all_is_given_back), "memory or disk is not given back");
  }

  [[nodiscard]] World world() { return {books_, random_, now_, key_order_}; }

  Books books_;
  KeyOrder key_order_;
  SimCluster cluster_;
  sim::Random& random_;
  WallTime now_;
  std::array<std::optional<Publisher>, 2> publishers_;
  std::array<std::optional<Worker>, 3> workers_;
  RecurringJobs recurring_;
  StreamUsers streams_{random_};
  WallTime workers_stall_until_;
  WallTime workers_away_until_;
  bool draining_ = false;
};

/// Why the run failed; empty if it did not.
std::string failure_of(std::uint64_t seed, const Build& build = {}, std::size_t* acks = nullptr) {
  try {
    Installation installation(seed, build);
    installation.run();
    if (acks != nullptr) *acks += installation.acks();
    return {};
  } catch (const std::exception& error) {
    return error.what();
  }
}

std::string first_failure(const Build& build) {
  std::string failure;
  for (std::uint64_t seed = 1; seed <= 40 && failure.empty(); ++seed)
    failure = failure_of(seed, build);
  return failure;
}

TEST(Incidents, BreakNoPromiseAndNoLimit) {
  const sim::Seeds seeds = sim::seeds(30);
  std::size_t acks = 0;
  for (auto seed = seeds.first; seed < seeds.end; ++seed) {
    EXPECT_EQ(failure_of(seed, {}, &acks), "") << "seed " << seed;
  }
  RecordProperty("acks", std::to_string(acks));
  EXPECT_GT(acks, 100 * (seeds.end - seeds.first)) << "too little was consumed to show anything";
}

TEST(Incidents, BreakNoneWithSeedsThatAreNewEachTime) {
  std::random_device device;
  for (int run = 0; run < 3; ++run) {
    const std::uint64_t seed = device();
    EXPECT_EQ(failure_of(seed), "") << "seed " << seed;
  }
}

TEST(TheSimulationCatches, TurnsWithoutABudget) {
  Build build;
  build.store.slice_percent = 1'000'000;
  EXPECT_THAT(first_failure(build), testing::HasSubstr("a turn was long"));
}

TEST(TheSimulationCatches, MovesThatCopyBodies) {
  Build build;
  build.store.body_apart_bytes = UINT32_MAX;
  EXPECT_THAT(first_failure(build), testing::HasSubstr("a body was copied"));
}

TEST(TheSimulationCatches, LargeMessagesThatAreAllAdmitted) {
  EXPECT_THAT(first_failure({.memory_bytes_max = 1ULL << 40U}),
              testing::HasSubstr("bytes of memory"));
}

}  // namespace
}  // namespace waybill::cluster
