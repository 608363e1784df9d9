#include "cluster/sim_cluster.h"

#include <gtest/gtest.h>

#include "base/log.h"
#include "cluster/founding.h"

namespace waybill::cluster {

SimCluster::SimCluster(std::uint64_t seed, std::size_t copies, std::size_t size,
                       const store::Options& options)
    : random(seed), min_copies(copies), store_options(options), etcd{Record{.cluster_id = 1}, 1} {
  log::configure(std::getenv("WAYBILL_SIM_LOG") != nullptr ? log::Level::info : log::Level::error,
                 log::Format::text);
  for (std::size_t made = 0; made < size; ++made) {
    machines.emplace_back(*this, std::string(1, static_cast<char>('a' + made))).start();
  }
}

void SimCluster::run_for(Milliseconds time) {
  for (const Time end = now + time; now < end;) tick();
}

bool SimCluster::run_until(const std::function<bool()>& wanted) {
  for (const Time end = now + std::chrono::minutes(1); !wanted(); tick()) {
    if (now >= end) return false;
  }
  return true;
}

Machine* SimCluster::leader() {
  const auto found = std::ranges::find_if(machines, [this](const Machine& machine) {
    return machine.serving() && etcd.record && machine.epoch_ == etcd.record->epoch;
  });
  return found == machines.end() ? nullptr : &*found;
}

Machine& SimCluster::add_replica() {
  Machine& machine = machines.emplace_back(*this, fmt::format("replica-{}", machines.size()));
  machine.replica = true;
  machine.start();
  return machine;
}

server::NodeStatus SimCluster::status_of(const Machine& machine) {
  const auto nodes = leader()->node->status().nodes;
  const auto found = std::ranges::find(nodes, machine.name, &server::NodeStatus::name);
  return found == nodes.end() ? server::NodeStatus{} : *found;
}

void SimCluster::lose_main_site(Machine& replica) {
  const std::uint64_t lag = status_of(replica).lag_bytes.value();
  std::erase_if(must_keep_, [&](std::uint64_t message) {
    const auto found = confirmed_at_.find(message);
    return found == confirmed_at_.end() ||
           (lag > 0 && leader()->store()->mirror().bytes_after(found->second) <= lag);
  });
  confirmed_end_ = {};
  std::ranges::for_each(machines, &Machine::cut_power);
  heal();

  sim::SimWorkers workers(random.next());
  DataDirectory directory(*replica.disk, workers, store_options,
                          [this] { return random.next() | 1U; });
  directory.overrule();
  etcd = {recovered_record(directory.identity(), {}), etcd.revision + 1};
  workers.stop();
  replica.replica = false;
}

bool SimCluster::whole() {
  if (leader() == nullptr) return false;
  const auto nodes = leader()->node->status().nodes;
  return std::ranges::all_of(machines, [&](const Machine& machine) {
    const auto node = std::ranges::find(nodes, machine.name, &server::NodeStatus::name);
    if (machine.running() && machine.replica) {
      return node != nodes.end() && node->following && node->lag_bytes;
    }
    return !machine.running() || (etcd.record->has(machine.directory->identity().id) &&
                                  node != nodes.end() && node->in_sync && node->lag_bytes);
  });
}

void SimCluster::isolate(Machine& machine) {
  for (const Machine& other : machines) separate(machine, other);
  machine.reaches_etcd = false;
}

void SimCluster::heal() {
  cuts_.clear();
  etcd_down = holds_writes = false;
  timeout_percent = 0;
  for (Machine& machine : machines) {
    machine.reaches_etcd = true;
    machine.paused = machine.disk_hangs = false;
    machine.receives_bytes_max = SIZE_MAX;
  }
}

void SimCluster::release_writes() {
  holds_writes = false;
  for (const auto& change : std::exchange(held_writes_, {})) change();
}

void SimCluster::after(std::uint64_t milliseconds, std::function<void()> event) {
  events_.emplace(now + Milliseconds(milliseconds), std::move(event));
}

void SimCluster::tick() {
  now += kTick;
  if (!etcd_down) {
    std::erase_if(etcd.present, [this](const Presence& node) { return leases_[node.name] < now; });
  }
  if (on_tick) on_tick();
  for (int round = 0; round < 2; ++round) {
    const auto first = random.below(machines.size());
    for (std::size_t next = 0; next < machines.size(); ++next) {
      machines[(first + next) % machines.size()].turn();
      check_members();
    }
    pipes_.remove_if([this](Pipe& pipe) { return !carry(pipe); });
    while (!events_.empty() && events_.begin()->first <= now)
      events_.extract(events_.begin()).mapped()();
  }
}

bool SimCluster::carry(Pipe& pipe) {
  const auto& [caller, callee] = pipe.machines;
  if (!cuts_.contains(std::minmax<const Machine*>(caller, callee))) {
    const bool answers = callee->running() && callee->life_ == pipe.lives[1];
    if (!pipe.accepted && answers && !callee->paused) {
      pipe.connections[0]->open = pipe.connections[1]->open = true;
      pipe.accepted = !pipe.connections[1]->input.empty();
      if (pipe.accepted) callee->node->accept(pipe.connections[1]);
    }
    pipe.accepted |= !answers;
    carry_one_way(pipe, 0);
    carry_one_way(pipe, 1);
  }
  return pipe.connections[0].use_count() > 1 ||
         (pipe.connections[1].use_count() > 1 && !pipe.connections[1]->ended);
}

void SimCluster::carry_one_way(Pipe& pipe, std::size_t from) {
  PeerConnection& source = *pipe.connections[from];
  PeerConnection& sink = *pipe.connections[1 - from];
  auto bytes = std::min(source.output.size(), pipe.machines[1 - from]->receives_bytes_max);
  const bool sender_died = pipe.machines[from]->life_ != pipe.lives[from];
  if (sender_died || random.percent(20)) bytes = random.below(bytes + 1);
  sink.input.append(source.output.view().substr(0, bytes));
  source.output.consume(sender_died ? source.output.size() : bytes);
  const bool let_go = pipe.connections[from].use_count() == 1 && (from == 0 || pipe.accepted);
  sink.ended |= let_go && source.output.empty();
}

void SimCluster::check_members() {
  if (!checks_members || !etcd.record || testing::Test::HasFailure()) return;
  for (const Machine& machine : machines) {
    if (machine.store() == nullptr || !etcd.record->has(machine.directory->identity().id)) continue;
    EXPECT_FALSE(machine.replica && machine.node->in_sync()) << machine.name << " counts as a copy";
    EXPECT_GE(raw(machine.store()->mirror().synced()), raw(confirmed_end_))
        << machine.name << " is in the in-sync set without all that was confirmed";
  }
}

void SimCluster::note_kept(std::uint64_t message, std::uint64_t epoch) {
  if (acked_.contains(message)) return;
  must_keep_.insert(message);
  EXPECT_TRUE(epoch == newest_epoch_ || inherited_.contains(message))
      << "the leaders of epochs " << epoch << " and " << newest_epoch_ << " both confirm";
}

}  // namespace waybill::cluster
