#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "base/ledger.h"
#include "links/ends/dials.h"
#include "net/busy_polling.h"
#include "net/event_loop.h"
#include "oauth/issuer.h"
#include "server/engine.h"
#include "server/membership.h"
#include "server/resources.h"
#include "server/sockets.h"
#include "server/thread_workers.h"

namespace waybill::links {
class Links;
}

namespace waybill::server {

/// An address that clients connect to.
struct Endpoint {
  HostPort address;
  std::shared_ptr<const tls::ServerContext> tls;  ///< Null for plain AMQP.
};

[[nodiscard]] WallTime wall_clock();
[[nodiscard]] std::uint64_t random_number();

struct Options {
  std::string data_directory = "./waybill-data";
  std::vector<Endpoint> endpoints;
  std::size_t io_threads = net::IoThreads::usual_count();
  std::uint64_t scrub_bytes_per_second = store::Options().scrub_bytes_per_second;
  Limits limits;
  broker::Options broker;
  oauth::Settings oauth;
};

/// Gives an engine its disk, sockets, threads and clocks, and runs its turns.
///
/// All of it belongs to the core thread, which calls `open` and `run`. Other threads use only
/// `post`, `stop`, `passwords`, `issuer`, `ledger` and `limits`. Every failure throws one line that
/// names the cause.
class Server {
 public:
  /// Takes the ports, and touches no file.
  explicit Server(Options options);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  /// Locks and recovers the data directory. From here on `broker()` may be used.
  void open();

  /// Serves until `stop`, and then closes every connection and the store.
  void run();

  void stop();

  /// Runs `work` on the core thread, within a turn. If the server stops first, `work` is destroyed
  /// without being run, as are the tasks and callbacks that the broker still holds.
  void post(std::function<void()> work) { loop_.post(std::move(work)); }

  [[nodiscard]] broker::Broker& broker() { return engine_->broker(); }
  [[nodiscard]] session::Sessions& sessions() { return engine_->sessions(); }
  [[nodiscard]] Connections& connections() { return engine_->connections(); }
  [[nodiscard]] links::Links& links() { return *links_; }
  [[nodiscard]] access::PasswordChecker& passwords() { return passwords_; }
  /// Null unless tokens are taken.
  [[nodiscard]] oauth::Issuer* issuer() const { return issuer_.get(); }
  [[nodiscard]] Ledger& ledger() { return ledger_; }
  [[nodiscard]] const Limits& limits() const { return options_.limits; }
  [[nodiscard]] const Resources::Figures& resources() const { return resources_.figures(); }
  [[nodiscard]] std::uint64_t descriptors_max() const { return descriptors_max_; }

  /// With the ports that were really bound.
  [[nodiscard]] const std::vector<Endpoint>& endpoints() const { return options_.endpoints; }

  /// Null unless it is a node of a cluster.
  Membership* membership = nullptr;

  // In place of `open` and `run`, for an owner that has a store only at times. Each of its turns
  // is `wait`, `EventLoop::hand_out`, and while there is a broker, `serve`.

  [[nodiscard]] net::EventLoop& loop() { return loop_; }
  [[nodiscard]] ThreadWorkers& workers() { return workers_; }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] store::Options store_options() const;
  [[nodiscard]] std::unique_ptr<store::Disk> open_data_directory() const;
  [[nodiscard]] bool stopping() const { return stopping_; }

  /// Starts to take clients, and gives each to `admit`.
  void listen(std::function<void(net::Stream, net::Peer)> admit);
  std::size_t owners_descriptors = 0;

  void start_broker(store::Store& store);
  void adopt(net::Stream stream, net::Peer peer) {
    sockets_->add(std::move(stream), std::move(peer));
  }

  /// Waits at most `timeout`, and finishes the jobs that have ended.
  [[nodiscard]] std::span<const epoll_event> wait(std::chrono::nanoseconds timeout);

  /// The rest of a turn. `alarm` is the owner's reason to block publishers, and `committed` is
  /// called once a batch may have been sealed. Returns how long the next turn may wait.
  [[nodiscard]] std::chrono::nanoseconds serve(
      std::span<const epoll_event> events, std::string_view alarm = {},
      const std::function<void()>& committed = [] {});

  /// Sends the confirms that are due, and tells every client why it is closed.
  void close_clients(std::string_view reason);
  void end_broker();

 private:
  struct Acceptor final : net::EventLoop::Watcher {
    Acceptor(Server& server, const Endpoint& endpoint)
        : server(server), listener(endpoint.address), tls(endpoint.tls) {}

    void on_ready(std::uint32_t events) override;

    Server& server;
    net::Listener listener;
    std::shared_ptr<const tls::ServerContext> tls;
  };

  [[nodiscard]] session::TokenChecker token_checker();
  void read_clocks();
  void set_accepting(bool accepting);
  void shut_down();
  void tear_down();

  Options options_;
  std::uint64_t descriptors_max_;
  Ledger ledger_{options_.limits.memory_bytes_max, descriptors_max_};
  net::EventLoop loop_;
  net::BusyPolling polling_{loop_};
  std::list<Acceptor> acceptors_;
  std::function<void(net::Stream, net::Peer)> admit_;
  Resources resources_;
  access::PasswordChecker passwords_;
  std::unique_ptr<oauth::Issuer> issuer_;
  std::unique_ptr<store::Disk> disk_;
  ThreadWorkers workers_;
  std::unique_ptr<store::Store> store_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Sockets> sockets_;
  links::Dials dials_{loop_};
  std::unique_ptr<links::Links> links_;
  SteadyTime accept_again_at_ = SteadyTime::max();
  std::atomic<bool> stopping_ = false;
};

}  // namespace waybill::server
