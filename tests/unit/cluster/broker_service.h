#pragma once

#include <list>
#include <memory>

#include "cluster/flow_checks.h"
#include "cluster/service.h"
#include "server/engine.h"
#include "sim/sim_transport.h"

namespace waybill::cluster {

/// The real broker, sessions and protocol, with little memory and disk. It counts what each turn
/// does, and throws if the turn was long, took too much memory, or copied a large body.
class BrokerService final : public Service {
 public:
  static constexpr std::uint64_t kMemoryBytesMax = 512U << 10U;
  static constexpr std::uint64_t kDiskBytes = 3U << 20U;
  static constexpr std::uint32_t kBodyBytesMax = 30'000;
  /// The sizes of the store that it needs.
  [[nodiscard]] static store::Options store_options();

  /// Only a test of the checks gives it more than `kMemoryBytesMax`.
  BrokerService(store::Store& store, store::Workers& workers, std::uint64_t memory_bytes_max,
                std::uint64_t seed, server::Engine::Time now);
  ~BrokerService() override;

  [[nodiscard]] broker::Broker& broker() { return engine_.broker(); }
  [[nodiscard]] const Ledger& ledger() const { return ledger_; }
  [[nodiscard]] std::shared_ptr<sim::SimTransport> connect();

  bool turn(WallTime wall, Time now, std::string_view alarm,
            const std::function<void()>& ship) override;
  void stop() override { engine_.close_clients("the leader has changed"); }

 private:
  struct Counts {
    Work work = 0;
    std::uint64_t deliveries = 0;
    std::uint64_t publishes = 0;
    std::uint64_t stored_bytes = 0;
    store::MessageId next_id{};
  };

  [[nodiscard]] Counts counts();
  void check_turn(const Counts& before);

  store::Store& store_;
  Ledger ledger_;
  access::PasswordChecker passwords_;
  std::list<std::shared_ptr<sim::SimTransport>> transports_;
  server::Engine engine_;
  RateBound rate_bound_;
};

}  // namespace waybill::cluster
