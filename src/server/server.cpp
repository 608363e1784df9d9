#include "server/server.h"

#include <algorithm>
#include <cerrno>

#include "base/log.h"
#include "broker/definitions.h"
#include "links/links.h"

namespace waybill::server {
namespace {

using std::chrono::nanoseconds;

constexpr int kAcceptsPerTurn = 16;
constexpr Work kAccept = 10 * cost::kSystemCall;
constexpr auto kAcceptPause = std::chrono::seconds(1);

/// How soon an alarm that has cleared is noticed.
constexpr std::chrono::milliseconds kAlarmTimeout{100};
constexpr std::chrono::milliseconds kWaitMax{1000};

/// How many turns a stop gives to what clients have sent before it.
constexpr int kLastTurnsMax = 64;

Engine::Time read_time() { return {wall_clock(), std::chrono::steady_clock::now()}; }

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
  if (!options_.oauth.issuer.empty()) issuer_ = std::make_unique<oauth::Issuer>(options_.oauth);
}

Server::~Server() { tear_down(); }

store::Options Server::store_options() const {
  store::Options sizes{.log_id = random_number()};
  // From 512 MiB on they all have their usual sizes.
  const auto scale = [memory = limits().memory_bytes_max](std::uint64_t& size) {
    constexpr std::uint64_t kAmpleBytes = 512U << 20U;
    size = std::clamp(size * std::min(memory, kAmpleBytes) / kAmpleBytes, size / 16, size);
  };
  scale(sizes.scratch_bytes);
  scale(sizes.unsynced_bytes);
  scale(sizes.cached_log_bytes);
  scale(sizes.key_memtable_rows);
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
  if (options_.broker.has_test_clock && !broker::Definitions::allows_test_clock(*store_)) {
    store_->close(wall_clock());
    throw std::runtime_error(fmt::format(
        "{} was made without --test-clock, so its timers are real: give a new directory",
        options_.data_directory));
  }
  start_broker(*store_);
}

session::TokenChecker Server::token_checker() {
  if (!issuer_) return nullptr;
  return [this](std::string token, oauth::Issuer::Done on_verdict) {
    issuer_->check(std::move(token),
                   [this, on_verdict = std::move(on_verdict)](const auto& verdict) {
                     post([on_verdict, verdict] { on_verdict(verdict); });
                   });
  };
}

void Server::start_broker(store::Store& store) {
  options_.broker.seed = random_number();
  options_.broker.group_cache_bytes =
      std::min(limits().memory_bytes_max / 16, broker::Options().group_cache_bytes);
  options_.broker.history_bytes_max =
      std::min(limits().memory_bytes_max / 8, broker::Options().history_bytes_max);
  engine_ = std::make_unique<Engine>(
      Engine::Environment{store, workers_, ledger_, passwords_, token_checker()}, options_.limits,
      options_.broker, read_time());
  sockets_ = std::make_unique<Sockets>(loop_, *engine_, options_.io_threads,
                                       Sockets::Hooks{[this](std::size_t bytes) {
                                                        read_clocks();
                                                        polling_.on_read(sessions().now(), bytes);
                                                      },
                                                      [this] { return workers_.sync_time(); }});
  links_ = std::make_unique<links::Links>(links::Environment{sessions(), loop_, dials_});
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

void Server::read_clocks() { engine_->set_time(read_time()); }

std::span<const epoll_event> Server::wait(nanoseconds timeout) {
  const auto events = polling_.wait(timeout);
  if (engine_) read_clocks();
  workers_.finish_ended();
  if (accept_again_at_ != SteadyTime::max() &&
      std::chrono::steady_clock::now() >= accept_again_at_) {
    set_accepting(true);
  }
  return events;
}

nanoseconds Server::serve(std::span<const epoll_event> events, std::string_view alarm,
                          const std::function<void()>& committed) {
  net::EventLoop::hand_out(events);
  if (stopping_) sockets_->catch_up();
  sockets_->hand_out();
  resources_.update(broker().store(), sessions().now());
  const Engine::Time next = engine_->turn({.alarm = resources().disk_alarm ? "low on disk" : alarm,
                                           .memory_bytes = resources().memory_bytes,
                                           .after_input = [this] { loop_.run_posted(); },
                                           .after_commit = std::ref(committed)});
  if (next.wall <= broker().now()) return {};
  const SteadyTime now = std::chrono::steady_clock::now();
  // The broker's clock may be one for tests, so only a span of it means anything here.
  const Duration span = std::min<Duration>(next.wall - broker().now(), kWaitMax);
  const nanoseconds longest = sessions().alarm().empty() ? kWaitMax : kAlarmTimeout;
  return std::min({longest, sessions().now() + span - now, next.steady - now});
}

void Server::Acceptor::on_ready(std::uint32_t /*events*/) {
  for (int accepted = 0; accepted < kAcceptsPerTurn; ++accepted) {
    const bool has_room = server.owners_descriptors < server.ledger_.room(Account::sockets);
    errno = EMFILE;
    auto client = has_room ? listener.accept() : std::nullopt;
    if (client) {
      if (server.engine_) server.broker().meter().add(kAccept);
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
  auto events = wait({});
  for (int turns = 0; turns < kLastTurnsMax; ++turns) {
    const bool is_idle = serve(events) > nanoseconds{};
    events = wait({});
    if (is_idle && events.empty()) break;
  }
  broker().finish_returns();
  links_->shovels().close_bookmarks();
  store_->close(broker().store_time());
  close_clients("shutdown");
  log::info("stopped");
}

void Server::close_clients(std::string_view reason) { engine_->close_clients(reason); }

void Server::end_broker() {
  loop_.close();
  if (engine_) sessions().stop();
  links_.reset();
  sockets_.reset();
  engine_.reset();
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
