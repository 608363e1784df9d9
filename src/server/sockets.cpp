#include "server/sockets.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace waybill::server {
namespace {

constexpr std::size_t kPacedReadBytesMin = 8U << 10U;

/// A step of a TLS handshake may sign with the server's key.
constexpr Work kTlsHandshakeStep = 500'000;
constexpr Work kCloseSocket = 5 * cost::kSystemCall;

}  // namespace

class Sockets::Client final : public protocol::Transport, public net::EventLoop::Watcher {
 public:
  explicit Client(Sockets& owner)
      : owner_(owner),
        store_(owner.engine_.broker().store()),
        descriptor_(owner.engine_.sessions().ledger().charge(Account::sockets, 1)) {}

  void start(std::list<Client>::iterator place, net::Stream stream, net::Peer peer) {
    place_ = place;
    encrypts_ = stream.is_encrypted() && !owner_.io_threads_;
    socket_ = owner_.io_threads_
                  ? owner_.io_threads_->adopt(std::move(stream), *this)
                  : std::make_unique<net::DirectSocket>(std::move(stream), owner_.loop_, *this);
    listener_ = &owner_.engine_.connect(*this, std::move(peer));
  }

  void on_ready(std::uint32_t events) override {
    const bool failed = (events & (EPOLLERR | EPOLLHUP)) != 0;
    const bool reads = (watched_ & EPOLLIN) != 0;
    // What a client sent before it went is still read, unless reading has been stopped.
    if (failed && !reads) return listener_->on_hang_up();
    if (reads && ((events & EPOLLIN) != 0 || failed || socket_->status().read_wants_write)) {
      listener_->on_readable();
    }
    if ((events & EPOLLOUT) != 0) listener_->on_writable();
  }

  std::size_t receive(Buffer& into, std::size_t limit) override {
    if (socket_->status().in_handshake) store_.meter().add(kTlsHandshakeStep);
    const auto received =
        socket_->receive(into, std::min(limit, std::exchange(read_bytes_max_, SIZE_MAX)));
    if (encrypts_) store_.meter().add(2 * cost::bytes(received));
    if (socket_->status().read_wants_write) listener_->on_writable();
    if (received == 0) return 0;
    owner_.hooks_.on_read(received);
    last_read_ = {received, store_.sync_requested()};
    return received;
  }

  /// A window of publishes that is read whole has the core, the disk and the client take turns. In
  /// pieces that take half as long as a sync, all three work at once.
  void on_handled() override {
    const auto read = std::exchange(last_read_, std::nullopt);
    if (!read || read->sync_requested == store_.sync_requested()) return;
    const auto took = std::chrono::steady_clock::now() - owner_.engine_.sessions().now();
    const auto bytes = static_cast<std::int64_t>(read->bytes) * owner_.hooks_.sync_time().count() /
                       ((2 * took.count()) + 1);
    read_bytes_max_ = std::max(static_cast<std::size_t>(bytes), kPacedReadBytesMin);
  }

  void send(Buffer& from) override {
    const std::size_t before = from.size();
    socket_->send(from);
    if (encrypts_) store_.meter().add(2 * cost::bytes(before - from.size()));
  }

  std::size_t send_pieces(std::span<const std::string_view> pieces) override {
    return socket_->send_pieces(pieces);
  }

  [[nodiscard]] Status status() const override {
    const net::Socket::Status status = socket_->status();
    return {status.ended, status.broken};
  }

  [[nodiscard]] std::optional<std::string> certified_name() const override {
    return socket_->certified_name();
  }

  void watch(bool input, bool output) override {
    const std::uint32_t wanted =
        (input ? EPOLLIN : 0U) | (output || socket_->status().read_wants_write ? EPOLLOUT : 0U);
    if (std::exchange(watched_, wanted) == wanted) return;
    store_.meter().add(cost::kSystemCall);
    socket_->watch(wanted);
  }

  void end_output() override {
    store_.meter().add(kCloseSocket);
    socket_->end_output();
  }

  void close() override {
    store_.meter().add(kCloseSocket);
    owner_.clients_.erase(place_);
  }

 private:
  struct Read {
    std::size_t bytes = 0;
    store::Offset sync_requested{};  ///< Before it was handled.
  };

  Sockets& owner_;
  store::Store& store_;
  Ledger::Charge descriptor_;
  std::unique_ptr<net::Socket> socket_;
  protocol::TransportListener* listener_ = nullptr;
  std::list<Client>::iterator place_;
  std::uint32_t watched_ = EPOLLIN;
  bool encrypts_ = false;  ///< On the core thread.
  std::size_t read_bytes_max_ = SIZE_MAX;
  std::optional<Read> last_read_;
};

Sockets::Sockets(net::EventLoop& loop, Engine& engine, std::size_t io_threads, Hooks hooks)
    : loop_(loop),
      engine_(engine),
      hooks_(std::move(hooks)),
      io_threads_(io_threads > 0 ? std::make_unique<net::IoThreads>(loop, io_threads,
                                                                    engine.sessions().ledger())
                                 : nullptr) {}

Sockets::~Sockets() = default;

void Sockets::add(net::Stream stream, net::Peer peer) {
  Client& client = clients_.emplace_front(*this);
  client.start(clients_.begin(), std::move(stream), std::move(peer));
}

void Sockets::catch_up() {
  loop_.tick();
  if (io_threads_) io_threads_->catch_up();
}

void Sockets::hand_out() {
  if (io_threads_) io_threads_->hand_out();
}

}  // namespace waybill::server
