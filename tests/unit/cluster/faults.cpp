#include "cluster/faults.h"

namespace waybill::cluster {

void make_fault(SimCluster& cluster) {
  sim::Random& random = cluster.random;
  Machine* leader = cluster.leader();
  Machine& victim =
      leader != nullptr && random.percent(50) ? *leader : random.pick(cluster.machines);
  const std::array<std::function<void()>, 15> faults{
      [&] { victim.kill(); },
      [&] { victim.cut_power(); },
      [&] { victim.disk->faults.power_fails_at = victim.disk->steps() + random.below(60); },
      [&] { std::ranges::for_each(cluster.machines, &Machine::cut_power); },
      [&] { victim.paused = victim.running(); },
      [&] { victim.disk_hangs = true; },
      [&] { victim.receives_bytes_max = 200; },
      [&] { cluster.isolate(victim); },
      [&] { cluster.separate(victim, random.pick(cluster.machines)); },
      [&] { victim.reaches_etcd = false; },
      [&] { cluster.etcd_down = true; },
      [&] { cluster.timeout_percent = 40; },
      [&] { victim.running() ? victim.node->stop() : void(); },
      [&] { std::ignore = victim.serving() && victim.node->hand_over({}); },
      [&] {
        // One disk may be lost at a time, and only where two were asked for.
        if (cluster.min_copies < 2 || !std::ranges::all_of(cluster.machines, &Machine::running) ||
            !cluster.whole()) {
          return;
        }
        victim.replace_disk();
        victim.disk->faults.power_fails_at = random.below(200);
      }};
  random.pick(faults)();
}

void start_some(SimCluster& cluster, std::uint64_t percent) {
  for (Machine& machine : cluster.machines) {
    if (machine.running() || !cluster.random.percent(percent)) continue;
    if (machine.disk->faults.power_fails_at <= machine.disk->steps()) machine.cut_power();
    machine.start();
  }
}

}  // namespace waybill::cluster
