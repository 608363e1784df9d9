#pragma once

#include <array>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "cluster/node.h"
#include "cluster/service.h"
#include "sim/sim_disk.h"
#include "sim/sim_workers.h"
#include "sim/tiny_options.h"

namespace waybill::cluster {

class SimCluster;

/// A real node and store, on a simulated disk. Unless the cluster has a service for it to run, it
/// keeps numbers in one list.
class Machine final : public Environment {
 public:
  Machine(SimCluster& cluster, std::string name);
  ~Machine() override { kill(); }

  void start();
  void kill();
  void cut_power();

  /// Kills it, and gives it another disk.
  void replace_disk(const sim::SimDisk::Contents& contents = {});

  [[nodiscard]] bool running() const { return node.has_value(); }
  [[nodiscard]] bool serving() const { return node && node->serving(); }
  [[nodiscard]] store::Store* store() const { return directory ? directory->store() : nullptr; }
  [[nodiscard]] std::set<std::uint64_t> messages() const;

  /// These two require that it is serving. `consume` is false if nothing can be delivered.
  std::uint64_t publish();
  bool consume(bool ack);

  void turn();
  /// Does something that may meet a power cut.
  void between_turns(const std::function<void()>& action);

  std::string name;
  bool replica = false;  ///< From its next start.
  bool paused = false;
  bool reaches_etcd = true;
  bool disk_hangs = false;
  std::size_t receives_bytes_max = SIZE_MAX;  ///< For each connection in each turn.
  std::unique_ptr<sim::SimDisk> disk;
  std::optional<DataDirectory> directory;
  std::optional<Node> node;
  std::unique_ptr<Service> service;

 private:
  friend class SimCluster;

  void renew(const Presence& presence, bool announce) override;
  void read() override;
  void replace(std::int64_t revision, const Record& record) override;
  std::shared_ptr<PeerConnection> dial(const std::string& address) override;
  void start_serving(store::Store& store) override;
  void stop_serving() override;
  std::uint64_t random() override;

  void ask(const std::function<void()>& change);
  /// True if the service wants another at once.
  bool take_turn();
  void send_confirms();

  SimCluster& cluster_;
  sim::SimWorkers workers_;
  std::unique_ptr<store::Disk> reserved_disk_;
  std::uint64_t life_ = 0;
  std::uint64_t epoch_ = 0;
  std::optional<Parsed<View>> answer_;
  std::deque<std::pair<store::Offset, std::uint64_t>> unconfirmed_;
};

/// Machines, their network and an etcd, all driven by one seed. It fails the test whenever
/// - a replica leads, or joins the in-sync set,
/// - a member of the in-sync set lacks something that was confirmed,
/// - a new leader lacks a message that was confirmed or delivered, and not acknowledged, or
/// - a deposed leader confirms a message that its successor lacks.
class SimCluster {
 public:
  static constexpr Milliseconds kTick{50};

  explicit SimCluster(std::uint64_t seed, std::size_t min_copies = 2, std::size_t size = 3,
                      const store::Options& options = sim::kTinyOptions);

  [[nodiscard]] WallTime wall_time() const {
    return WallTime(duration_cast<Duration>(now.time_since_epoch()));
  }

  void run_for(Milliseconds time);

  /// False if it does not come about within a minute.
  [[nodiscard]] bool run_until(const std::function<bool()>& wanted);

  Machine& add_replica();

  /// What the leader says of it. Requires a leader.
  [[nodiscard]] server::NodeStatus status_of(const Machine& machine);

  /// Cuts every machine's power, empties etcd and recovers the cluster from `replica`, which must
  /// then have all that was confirmed, up to the lag that the leader reported. Requires such a lag.
  void lose_main_site(Machine& replica);

  /// Whether one leads, and every running machine is in the set or follows as a replica.
  [[nodiscard]] bool whole();

  /// The machine that etcd names, if it is serving.
  [[nodiscard]] Machine* leader();

  void separate(const Machine& one, const Machine& other) {
    cuts_.insert(std::minmax(&one, &other));
  }
  void isolate(Machine& machine);
  void heal();

  /// Makes the changes that `holds_writes` has kept back, if they still can be made.
  void release_writes();

  sim::Random random;
  std::size_t min_copies;
  store::Options store_options;  ///< With a `disk_free_bytes_min`, each disk gets a reserve.
  Time now{std::chrono::hours(1)};

  View etcd;
  bool etcd_down = false;
  bool holds_writes = false;  ///< Changes time out, and stay pending.
  std::uint64_t timeout_percent = 0;

  std::deque<Machine> machines;
  std::function<void()> on_tick;
  std::function<std::unique_ptr<Service>(store::Store&, store::Workers&)> make_service;
  std::set<std::uint64_t> confirmed;
  bool checks_members = true;  ///< Off where a disk is tampered with.
  std::size_t elections = 0;

 private:
  friend class Machine;

  struct Pipe {
    std::array<Machine*, 2> machines;
    std::array<std::uint64_t, 2> lives;
    std::array<std::shared_ptr<PeerConnection>, 2> connections{std::make_shared<PeerConnection>(),
                                                               std::make_shared<PeerConnection>()};
    bool accepted = false;
  };

  void tick();
  void after(std::uint64_t milliseconds, std::function<void()> event);

  /// False once both ends are done with it.
  bool carry(Pipe& pipe);
  void carry_one_way(Pipe& pipe, std::size_t from);
  void check_members();
  void note_kept(std::uint64_t message, std::uint64_t epoch);

  std::set<std::pair<const Machine*, const Machine*>> cuts_;
  std::list<Pipe> pipes_;
  std::multimap<Time, std::function<void()>> events_;
  std::vector<std::function<void()>> held_writes_;
  std::map<std::string, Time> leases_;

  std::uint64_t last_message_ = 0;
  std::set<std::uint64_t> must_keep_;
  std::map<std::uint64_t, store::Offset> confirmed_at_;
  std::set<std::uint64_t> acked_;
  store::Offset confirmed_end_{};
  std::uint64_t newest_epoch_ = 0;
  std::set<std::uint64_t> inherited_;  ///< What the leader of that epoch started with.
};

}  // namespace waybill::cluster
