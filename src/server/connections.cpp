#include "server/connections.h"

#include <algorithm>
#include <utility>

#include "server/resources.h"
#include "server/unacked.h"

namespace waybill::server {
namespace {

constexpr std::size_t kOutputShareBytesMin = 4U << 10U;
constexpr std::size_t kOutputShareBytesMax = 128U << 10U;

}  // namespace

Connections::Connections(broker::Broker& broker, store::Workers& workers,
                         access::PasswordChecker& passwords, Limits limits, SteadyTime now)
    : broker_(broker),
      workers_(workers),
      passwords_(passwords),
      limits_(std::move(limits)),
      now_(now),
      unacked_max_(budget_bytes() / sizeof(Unacked::Entry)),
      transaction_memory_(limits_.transaction_allowance_bytes()) {
  broker_.on_deleting_vhost([this](const broker::Vhost& vhost) {
    for (const auto& [id, connection] : all_) {
      if (connection->vhost() != &vhost) continue;
      connection->force_close(fmt::format("vhost '{}' is deleted", vhost.name()));
    }
  });
}

Connections::~Connections() {
  broker_.on_deleting_vhost(nullptr);
  all_.clear();
}

Connection* Connections::find(std::uint64_t id) const {
  const auto found = all_.find(id);
  return found == all_.end() ? nullptr : found->second.get();
}

Connection& Connections::open(Transport& transport, net::Peer peer) {
  const std::uint64_t id = ++churn.connections_opened;
  return *(all_[id] = std::make_unique<Connection>(*this, id, transport, std::move(peer)));
}

void Connections::remove(Connection& connection) {
  connection.abandon();
  std::erase(changed_, &connection);
  std::erase(waiting_, &connection);
  all_.erase(connection.id());
}

void Connections::move_deadline(Connection& connection, SteadyTime from, SteadyTime to) {
  deadlines_.erase({from, &connection});
  if (to != SteadyTime::max()) deadlines_.emplace(to, &connection);
}

SteadyTime Connections::next_deadline() const {
  return deadlines_.empty() ? SteadyTime::max() : deadlines_.begin()->first;
}

void Connections::resume() {
  wants_turn_ = false;
  if (std::exchange(users_version_, broker_.users().version()) != users_version_) {
    for (const auto& [id, connection] : all_) connection->check_rights();
  }
  std::uint64_t policy_version = 0;
  for (const auto& [name, vhost] : broker_.vhosts())
    policy_version += vhost->policies().consumer_timeouts_version();
  if (std::exchange(policy_version_, policy_version) != policy_version_) {
    for (const auto& [id, connection] : all_) connection->check_timeouts_again();
  }
  resuming_.swap(waiting_);
  // A different one goes first each turn, so that a flood cannot keep the others paused.
  if (!resuming_.empty()) std::ranges::rotate(resuming_, resuming_.begin() + 1);
  for (Connection* connection : resuming_) connection->resume();
  resuming_.clear();
  close_stalled_publishers();
  while (next_deadline() <= now_) deadlines_.begin()->second->on_deadline();
}

bool Connections::admits_large(std::uint64_t bytes) {
  const std::uint64_t charge = arriving_charge(bytes);
  if (arriving_bytes_ + charge > budget_bytes()) {
    admission_refused_ = true;
    return false;
  }
  return charge == bytes || broker_.store().congestion().bytes_in_transit() <= budget_bytes();
}

void Connections::close_stalled_publishers() {
  const bool low_on_memory = is_low_on_memory();
  if (!(std::exchange(admission_refused_, false) || low_on_memory) || now_ < next_stall_check_)
    return;
  next_stall_check_ = now_ + kStallTimeout;
  for (const auto& [id, connection] : all_) connection->check_progress(low_on_memory);
}

std::size_t Connections::output_share() const {
  return std::clamp<std::size_t>(budget_bytes() / all_.size(), kOutputShareBytesMin,
                                 kOutputShareBytesMax);
}

void Connections::take_changed(std::vector<Connection*>& into) {
  into.clear();
  into.swap(changed_);
}

bool Connections::is_low_on_memory() const { return alarm_ == kMemoryAlarm; }

void Connections::set_alarm(std::string_view reason) {
  if (alarm_ == reason) return;
  alarm_ = reason;
  if (!alarm_.empty()) return;
  for (const auto& [id, connection] : all_) connection->set_blocked(false);
  wants_turn_ = true;
}

void Connections::shut_down(std::string_view reason) {
  for (const auto& [id, connection] : all_) connection->shut_down(reason);
}

Buffer Connections::take_buffer() {
  if (buffers_.empty()) return {};
  Buffer buffer = std::move(buffers_.back());
  buffers_.pop_back();
  return buffer;
}

void Connections::return_buffer(Buffer buffer) {
  constexpr std::size_t kBuffersMax = 8;
  constexpr std::size_t kBufferBytesMax = 512U << 10U;
  if (buffers_.size() < kBuffersMax && buffer.capacity() <= kBufferBytesMax) {
    buffers_.push_back(std::move(buffer));
  }
}

}  // namespace waybill::server
