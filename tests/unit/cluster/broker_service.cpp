#include "cluster/broker_service.h"

#include "sim/require.h"
#include "sim/tiny_options.h"

namespace waybill::cluster {
namespace {

/// Slices are this much of the server's, so that a few hundred messages make an incident.
constexpr std::uint64_t kSlicePercent = 3;
/// The shares of all stages, and the last step of each, which may read a page of every run.
constexpr Work kTurnWorkMax = 1'500'000;
constexpr std::uint64_t kTurnDeliveriesMax = 700;
/// A head with its deaths, its row, and an expiry entry.
constexpr std::uint64_t kListingBytesMax = 1000;
constexpr std::uint64_t kDiskFreeBytesMin = 1U << 20U;

}  // namespace

store::Options BrokerService::store_options() {
  store::Options options = sim::kTinyOptions;
  options.segment_bytes = 16U << 10U;
  options.checkpoint_bytes = options.unsynced_bytes = 64U << 10U;
  options.cached_log_bytes = 1U << 20U;
  options.list_memtable_rows = options.key_memtable_rows = 128;
  options.disk_free_bytes_min = kDiskFreeBytesMin;
  options.slice_percent = kSlicePercent;
  return options;
}

BrokerService::BrokerService(store::Store& store, store::Workers& workers,
                             std::uint64_t memory_bytes_max, std::uint64_t seed,
                             server::Engine::Time now)
    : store_(store),
      ledger_(memory_bytes_max, 1024),
      engine_({store, workers, ledger_, passwords_},
              {.message_bytes_max = kBodyBytesMax,
               .handshake_timeout = std::chrono::hours(1),
               .memory_bytes_max = memory_bytes_max},
              {.seed = seed, .group_cache_bytes = 8000}, now) {
  if (!broker().is_new()) return;
  broker().users().put("guest", access::guest_password_hash(), {});
  broker().users().grant("guest", "/", {".*", ".*", ".*"});
}

BrokerService::~BrokerService() {
  for (const auto& transport : transports_) transport->detach();
}

std::shared_ptr<sim::SimTransport> BrokerService::connect() {
  const auto& transport = transports_.emplace_back(std::make_shared<sim::SimTransport>());
  transport->attach(engine_.connect(*transport, {.loopback = true}));
  return transport;
}

bool BrokerService::turn(WallTime wall, Time now, std::string_view alarm,
                         const std::function<void()>& ship) {
  engine_.set_time({wall, now});
  transports_.remove_if([](const auto& transport) { return transport->is_closed(); });
  for (const auto& transport : transports_) transport->poll();
  if (store_.disk().free_bytes() < kDiskFreeBytesMin) alarm = "low on disk";
  const Counts before = counts();
  const auto next = engine_.turn({.alarm = alarm, .after_commit = ship});
  check_turn(before);
  rate_bound_.check(broker());
  return next.wall <= wall || std::ranges::any_of(transports_, &sim::SimTransport::has_news);
}

BrokerService::Counts BrokerService::counts() {
  const broker::Counters& totals = broker().statistics().totals;
  return {store_.meter().done(), totals.delivered, totals.published, store_.congestion().load(),
          store_.next_id()};
}

void BrokerService::check_turn(const Counts& before) {
  const Counts after = counts();
  const Work work = after.work - before.work;
  const std::uint64_t deliveries = after.deliveries - before.deliveries;
  sim::require(work <= kTurnWorkMax && deliveries <= kTurnDeliveriesMax,
               "a turn was long: {} of work, and {} deliveries", work, deliveries);

  sim::require(ledger_.memory_bytes() <= kMemoryBytesMax * 5 / 4,
               "clients hold {} bytes of memory: {} arriving, {} of input, {} of output",
               ledger_.memory_bytes(), ledger_.used(Account::arriving),
               ledger_.used(Account::backlog), ledger_.used(Account::output));

  const std::uint64_t stored = after.stored_bytes - before.stored_bytes;
  const std::uint64_t listings = after.next_id - before.next_id;
  const std::uint64_t publishes = after.publishes - before.publishes;
  sim::require(stored <= (publishes * kBodyBytesMax) + (listings * kListingBytesMax),
               "a body was copied: {} publishes and {} listings took {} bytes", publishes, listings,
               stored);
}

}  // namespace waybill::cluster
