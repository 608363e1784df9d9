#include "protocol/connections.h"

namespace waybill::protocol {
namespace {

constexpr Work kEarlySendShare = 300'000;
/// More than the rest of a turn can write, so that only large bodies and mass closes reach it.
constexpr Work kFlushShare = 1'500'000;

}  // namespace

Connection* Connections::find(std::uint64_t id) const {
  const auto found = all_.find(id);
  return found == all_.end() ? nullptr : found->second.get();
}

Connection& Connections::open(Transport& transport, net::Peer peer) {
  ++churn_.connections_opened;
  broker::Broker& broker = sessions_.broker();
  broker.meter().add(cost::kObject);
  const std::uint64_t id = sessions_.new_id();
  return *(all_[id] = std::make_unique<Connection>(
               *this, id, transport, std::move(peer),
               session::Login(broker.users(), passwords_, workers_, tokens_)));
}

void Connections::send_early() {
  const WorkMeter::Slice slice(sessions_.broker().meter(), kEarlySendShare);
  outputs_.send_early();
}

void Connections::flush() {
  WorkMeter& meter = sessions_.broker().meter();
  for (const std::uint64_t id : retired_) meter.add(all_.erase(id) * cost::kObject);
  retired_.clear();
  const WorkMeter::Slice slice(meter, kFlushShare);
  outputs_.flush();
}

void Connections::shut_down(std::string_view reason) {
  for (const auto& [id, connection] : all_) connection->shut_down(reason);
  outputs_.flush();
}

}  // namespace waybill::protocol
