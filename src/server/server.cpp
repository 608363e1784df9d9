#include "server/server.h"

#include <algorithm>
#include <cerrno>

#include "base/log.h"

namespace waybill::server {
namespace {

using std::chrono::nanoseconds;

constexpr int kAcceptsPerTurn = 64;
constexpr auto kAcceptPause = std::chrono::seconds(1);

/// How soon an alarm that has cleared is noticed.
constexpr auto kAlarmTimeout = std::chrono::milliseconds(100);

}  // namespace

WallTime wall_clock() { return floor<Duration>(std::chrono::system_clock::now()); }

std::uint64_t random_number() {
  return store::load<std::uint64_t>(access::random_bytes(sizeof(std::uint64_t)).data());
}

Server::Server(Options options)
    : options_(std::move(options)),
      descriptors_max_(raise_descriptor_limit()),
      resources_(options_.limits),
      workers_([this] { loop_.wake(); }) {
  keep_freed_memory(options_.limits.memory_bytes_max);
  for (Endpoint& endpoint : options_.endpoints) {
    endpoint.address = acceptors_.emplace_back(*this, endpoint).listener.address();
  }
}

Server::~Server() { tear_down(); }

store::Options Server::store_options() const {
  store::Options sizes{.log_id = random_number(), .join_wait = std::chrono::microseconds(60)};
  sizes.scratch_bytes =
      std::clamp<std::uint64_t>(limits().memory_bytes_max / 8, 1U << 20U, sizes.scratch_bytes);
  sizes.disk_free_bytes_min = limits().disk_free_bytes_min;
  sizes.scrub_bytes_per_second = options_.scrub_bytes_per_second;
  return sizes;
}

std::unique_ptr<store::Disk> Server::open_data_directory() const {
  return store::open_directory(options_.data_directory, ledger_.limit(Account::files));
}

void Server::open() {
  disk_ = open_data_directory();
  if (std::ranges::count(disk_->list(), kMemberFile) != 0) {
    throw std::runtime_error(
        fmt::format("{} belongs to a cluster: give --etcd, or delete its file '{}' to leave the "
                    "cluster for good",
                    options_.data_directory, kMemberFile));
  }
  store_ = std::make_unique<store::Store>(*disk_, workers_, store_options());
  start_broker(*store_);
}

void Server::start_broker(store::Store& store) {
  options_.broker.seed = random_number();
  broker_ = std::make_unique<broker::Broker>(store, options_.broker, wall_clock());
  broker_started_ = std::chrono::steady_clock::now();
  connections_ = std::make_unique<Connections>(*broker_, workers_, passwords_, options_.limits,
                                               broker_started_);
  sockets_ = std::make_unique<Sockets>(loop_, *connections_, options_.io_threads);
}

void Server::listen(std::function<void(net::Stream, net::Peer)> admit) {
  admit_ = std::move(admit);
  for (Acceptor& acceptor : acceptors_) {
    acceptor.listener.listen();
    loop_.watch(acceptor.listener.fd(), EPOLLIN, acceptor);
    log::info("listening for {} on {}", acceptor.tls ? "AMQP over TLS" : "AMQP",
              to_string(acceptor.listener.address()));
  }
}

void Server::run() {
  listen([this](net::Stream stream, net::Peer peer) { adopt(std::move(stream), std::move(peer)); });
  try {
    for (nanoseconds timeout{}; !stopping_;) timeout = serve(wait(timeout));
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
  const SteadyTime now = std::chrono::steady_clock::now();
  broker_->set_time(wall_clock(), floor<Duration>(now - broker_started_));
  connections_->set_time(now);
}

std::span<const epoll_event> Server::wait(nanoseconds timeout) {
  const auto events = loop_.wait(timeout);
  if (broker_) read_clocks();
  workers_.finish_ended();
  if (accept_again_at_ != SteadyTime::max() &&
      std::chrono::steady_clock::now() >= accept_again_at_) {
    set_accepting(true);
  }
  return events;
}

nanoseconds Server::serve(std::span<const epoll_event> events, std::string_view alarm,
                          const std::function<void()>& committed) {
  store::Store& store = broker_->store();
  const std::string_view own_alarm = resources_.check(store, connections_->now());
  connections_->set_alarm(own_alarm.empty() ? alarm : own_alarm);
  connections_->resume();
  // The next sync starts, and the confirms of the last go out, before anything new is read.
  store.commit(broker_->now());
  if (committed) committed();
  sockets_->send_only();

  net::EventLoop::hand_out(events);
  sockets_->receive([this] { read_clocks(); }, workers_.sync_time());
  loop_.run_posted();
  // The sync runs while the deliveries are written.
  store.commit(broker_->now());
  if (committed) committed();
  broker_->run();
  sockets_->flush();
  const WallTime next = std::max(broker_->end_turn(), broker_->now());

  if (connections_->wants_turn()) return {};
  const SteadyTime steady = std::chrono::steady_clock::now();
  auto timeout = std::min<nanoseconds>(next - wall_clock(), std::chrono::seconds(1));
  if (!connections_->alarm().empty()) timeout = std::min<nanoseconds>(timeout, kAlarmTimeout);
  return std::min(timeout, connections_->next_deadline() - steady);
}

void Server::Acceptor::on_ready(std::uint32_t /*events*/) {
  for (int accepted = 0; accepted < kAcceptsPerTurn; ++accepted) {
    auto in_use = server.owners_descriptors;
    if (server.broker_) in_use += server.sockets_->size();
    const bool has_room = in_use < client_descriptor_limit(server.descriptors_max_);
    errno = EMFILE;
    auto client = has_room ? listener.accept() : std::nullopt;
    if (client) {
      client->peer.tls = tls != nullptr;
      server.admit_({std::move(client->socket), tls ? tls->new_session() : nullptr},
                    std::move(client->peer));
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
  accept_again_at_ =
      accepting ? SteadyTime::max() : std::chrono::steady_clock::now() + kAcceptPause;
  for (Acceptor& acceptor : acceptors_) {
    loop_.rewatch(acceptor.listener.fd(), accepting ? EPOLLIN : 0U, acceptor);
  }
}

void Server::shut_down() {
  acceptors_.clear();
  accept_again_at_ = SteadyTime::max();
  // Acks that were sent before the signal still count.
  (void)serve(wait({}));
  broker_->finish_returns();
  store_->close(broker_->now());
  close_clients("shutdown");
  log::info("stopped");
}

void Server::close_clients(std::string_view reason) {
  connections_->shut_down(reason);
  sockets_->flush();
}

void Server::end_broker() {
  loop_.close();
  sockets_.reset();
  connections_.reset();
  broker_.reset();
}

/// In the order in which they depend on each other, and with no job running.
void Server::tear_down() {
  loop_.close();
  if (store_) store_->cancel_long_jobs();
  workers_.stop();
  end_broker();
  store_.reset();
}

}  // namespace waybill::server
