#include "server/server.h"

#include <algorithm>
#include <cerrno>

#include "base/log.h"

namespace waybill::server {
namespace {

using std::chrono::nanoseconds;

/// Clients may not use up the descriptors that the store and the HTTP API will need.
constexpr std::uint64_t kSpareDescriptors = 128;
constexpr int kAcceptsPerTurn = 64;
constexpr auto kAcceptPause = std::chrono::seconds(1);

/// How soon an alarm that has cleared is noticed.
constexpr auto kAlarmPatience = std::chrono::milliseconds(100);

WallTime wall_clock() { return floor<Duration>(std::chrono::system_clock::now()); }

std::uint64_t random_number() {
  return store::load<std::uint64_t>(access::random_bytes(sizeof(std::uint64_t)).data());
}

}  // namespace

Server::Server(Options options)
    : options_(std::move(options)),
      descriptors_max_(raise_descriptor_limit()),
      resources_(options_.limits),
      workers_([this] { loop_.wake(); }) {
  for (Endpoint& endpoint : options_.endpoints) {
    endpoint.address = acceptors_.emplace_back(*this, endpoint).listener.address();
  }
}

Server::~Server() { tear_down(); }

void Server::open() {
  store::Options sizes{.log_id = random_number()};
  sizes.scratch_bytes =
      std::clamp<std::uint64_t>(limits().memory_bytes_max / 8, 1U << 20U, sizes.scratch_bytes);
  options_.broker.seed = random_number();
  disk_ = store::open_directory(options_.data_directory);
  store_ = std::make_unique<store::Store>(*disk_, workers_, sizes);
  broker_ = std::make_unique<broker::Broker>(*store_, options_.broker, wall_clock());
  connections_ = std::make_unique<Connections>(*broker_, workers_, passwords_, options_.limits,
                                               std::chrono::steady_clock::now());
  sockets_ = std::make_unique<Sockets>(loop_, *connections_);
}

void Server::run() {
  for (Acceptor& acceptor : acceptors_) {
    acceptor.listener.listen();
    loop_.watch(acceptor.listener.fd(), EPOLLIN, acceptor);
    log::info("listening for {} on {}", acceptor.tls ? "AMQP over TLS" : "AMQP",
              to_string(acceptor.listener.address()));
  }
  try {
    for (nanoseconds patience{}; !stopping_;) patience = turn(patience);
    shut_down();
  } catch (...) {
    tear_down();
    throw;
  }
  tear_down();
}

void Server::stop() {
  stopping_ = true;
  loop_.wake();
}

void Server::read_clocks() {
  broker_->set_time(wall_clock());
  connections_->set_time(std::chrono::steady_clock::now());
}

nanoseconds Server::turn(nanoseconds patience) {
  const auto events = loop_.wait(patience);
  read_clocks();
  workers_.finish_ended();
  connections_->set_alarm(resources_.check(*store_, connections_->now()));
  if (connections_->now() >= accept_again_at_) set_accepting(true);
  connections_->resume();
  // Confirms that a sync has just freed go out before anything new is read.
  sockets_->send_only();

  EventLoop::hand_out(events);
  sockets_->receive([this] { read_clocks(); });
  loop_.run_posted();
  // The sync runs while the deliveries are written.
  store_->commit(broker_->now());
  broker_->run();
  sockets_->flush();
  const WallTime next = broker_->end_turn();

  if (connections_->wants_turn()) return {};
  const SteadyTime steady = std::chrono::steady_clock::now();
  patience = std::min<nanoseconds>(next - wall_clock(), std::chrono::seconds(1));
  if (!connections_->alarm().empty()) patience = std::min<nanoseconds>(patience, kAlarmPatience);
  return std::min(patience, connections_->next_deadline() - steady);
}

void Server::Acceptor::on_ready(std::uint32_t /*events*/) {
  for (int accepted = 0; accepted < kAcceptsPerTurn; ++accepted) {
    const auto in_use = server.sockets_->size() + server.store_->figures().files;
    const auto spare = std::min(kSpareDescriptors, server.descriptors_max_ / 2);
    errno = EMFILE;
    auto client = in_use + spare < server.descriptors_max_ ? listener.accept() : std::nullopt;
    if (client) {
      server.sockets_->add(std::move(client->socket), std::move(client->peer),
                           tls ? tls->new_session() : nullptr);
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
      log::warn("new connections have to wait: the limit of {} open files is nearly reached",
                server.descriptors_max_);
      return server.set_accepting(false);
    } else {
      return;
    }
  }
}

void Server::set_accepting(bool accepting) {
  accept_again_at_ = accepting ? SteadyTime::max() : connections_->now() + kAcceptPause;
  for (Acceptor& acceptor : acceptors_) {
    loop_.rewatch(acceptor.listener.fd(), accepting ? EPOLLIN : 0U, acceptor);
  }
}

void Server::shut_down() {
  acceptors_.clear();
  accept_again_at_ = SteadyTime::max();
  // Acks that were sent before the signal still count.
  (void)turn({});
  broker_->finish_returns();
  store_->close(broker_->now());
  connections_->shut_down("shutdown");
  sockets_->flush();
  log::info("stopped");
}

/// In the order in which they depend on each other, and with no job running.
void Server::tear_down() {
  loop_.close();
  if (store_) store_->cancel_long_jobs();
  workers_.stop();
  sockets_.reset();
  connections_.reset();
  broker_.reset();
  store_.reset();
}

}  // namespace waybill::server
