#include "base/check.h"
#include "base/log.h"
#include "cluster/follower.h"
#include "cluster/greeting.h"
#include "cluster/leader.h"
#include "sim/sim_disk.h"
#include "sim/sim_workers.h"
#include "sim/tiny_options.h"

namespace {

using namespace waybill;
using namespace waybill::cluster;

constexpr std::uint64_t kOwnId = 7;
const Record kRecord{.cluster_id = 1, .epoch = 1, .in_sync = {{kOwnId, "a"}, {8, "b"}}};

struct Machine {
  Machine() {
    directory.take_part(kRecord);
    directory.found();
  }
  ~Machine() { workers.stop(); }

  void end_turn() {
    if (directory.store() != nullptr) (void)directory.store()->end_turn({});
    while (workers.finish_one()) {
    }
  }

  sim::SimDisk disk{1};
  sim::SimWorkers workers{1};
  DataDirectory directory{disk, workers, sim::kTinyOptions, [] { return kOwnId; }};
};

void greet(Greeting::Side side, PeerConnection& connection) {
  const Credentials credentials{"cluster", "secret"};
  Greeting(side, credentials, connection).advance();
  check(!connection.open, "a connection does not open without the secret");
}

void lead(const std::shared_ptr<PeerConnection>& connection) {
  Machine machine;
  Leader leader(*machine.directory.store(), {kOwnId, "a"}, 2, kRecord, {});
  machine.end_turn();
  leader.accept(connection);
  for (int turn = 0; turn < 4; ++turn) {
    leader.step({});
    leader.ship();
    (void)leader.propose();
    machine.end_turn();
  }
  (void)leader.status({});
}

void follow(const std::shared_ptr<PeerConnection>& connection) {
  Machine machine;
  connection->open = true;
  const NodeSettings settings{.name = "a"};
  Follower follower(machine.directory, settings, connection, {});
  for (int turn = 0; turn < 4 && follower.step(kRecord, {}); ++turn) machine.end_turn();
}

}  // namespace

/// The first byte chooses who hears the rest: either side of a greeting, a leader or a follower.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  [[maybe_unused]] static const bool quiet = (log::configure(log::Level::error, {}), true);
  const auto connection = std::make_shared<PeerConnection>();
  connection->input.append({reinterpret_cast<const char*>(data) + 1, size - 1});
  const int role = data[0] % 4;
  try {
    if (role < 2) greet(static_cast<Greeting::Side>(role), *connection);
    if (role == 2) lead(connection);
    if (role == 3) follow(connection);
  } catch (const PeerError&) {
    check(role == 3, "only a follower's owner hears of a refusal");
  } catch (const store::StoreError&) {
    check(role >= 2, "only a peer that knows the secret can make a log seem damaged");
  }
  return 0;
}
