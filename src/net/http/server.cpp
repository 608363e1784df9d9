#include "net/http/server.h"

#include <fmt/core.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <cctype>
#include <csignal>
#include <deque>
#include <thread>

#include "base/buffer.h"
#include "base/log.h"
#include "base/units.h"
#include "net/http/idle_sockets.h"
#include "net/http/reservation.h"
#include "net/tls/server_context.h"

namespace waybill::http {
namespace {

namespace asio = boost::asio;
namespace wire = boost::beast::http;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using boost::system::error_code;
using Parser = wire::request_parser<wire::string_body>;

using Awaiting = IdleSockets::Awaiting;

constexpr std::size_t kHeaderBytesMax = 32U << 10U;
constexpr std::size_t kHeaderReadBytes = 4U << 10U;
constexpr std::size_t kBodyReadBytes = 64U << 10U;
constexpr std::size_t kWriteBytes = 256U << 10U;
constexpr std::uint64_t kUnscreenedBodyBytesMax = 16U << 10U;
/// A body is usually parsed, and then copied once more.
constexpr std::uint64_t kBodyCopies = 3;
/// What a connection holds without a body: its buffer and headers, and the buffers of TLS.
constexpr std::uint64_t kSocketBytes = 16U << 10U;
constexpr std::uint64_t kTlsSocketBytes = 128U << 10U;
constexpr auto kFullServerPause = std::chrono::milliseconds(5);

/// How the client can tell where a body ends. HTTP/1.0 has no chunks.
enum class Framing : std::uint8_t { length, chunks, close };

std::string head_of(const Response& response, Framing framing, bool keep_alive) {
  const auto phrase = wire::obsolete_reason(wire::int_to_status(response.status));
  std::string head = fmt::format("HTTP/1.1 {} {}\r\nConnection: {}\r\n", response.status,
                                 std::string_view(phrase), keep_alive ? "keep-alive" : "close");
  if (framing == Framing::chunks) {
    head += "Transfer-Encoding: chunked\r\n";
  } else if (framing == Framing::length && response.status != 204 && response.status != 304) {
    head += fmt::format("Content-Length: {}\r\n",
                        response.stream ? response.stream->total_bytes : response.body.size());
  }
  if (!response.content_type.empty()) {
    head += fmt::format("Content-Type: {}\r\n", response.content_type);
  }
  for (const auto& [name, value] : response.headers) {
    // A line break in a value would let it forge further headers.
    head += fmt::format("{}: {}\r\n", name, value.substr(0, value.find_first_of("\r\n")));
  }
  return head + "\r\n";
}

bool is_loopback(const asio::ip::address& address) {
  if (address.is_v6() && address.to_v6().is_v4_mapped()) {
    return make_address_v4(asio::ip::v4_mapped, address.to_v6()).is_loopback();
  }
  return address.is_loopback();
}

/// Threads that run handlers, and how many requests they have, whether running or waiting.
struct Pool {
  explicit Pool(std::size_t count) : threads(count) {}

  asio::thread_pool threads;
  std::size_t requests = 0;
};

/// What all connections share. It belongs to the thread that does the socket work.
struct Shared {
  Shared(Options given, Handler handler) : options(std::move(given)), handler(std::move(handler)) {}

  /// Requests that wait for a thread must leave connections for new clients and for other pools.
  [[nodiscard]] bool has_room_in(const Pool& pool) const {
    return requests <= options.connections_max / 2 || pool.requests <= options.connections_max / 16;
  }

  Options options;
  Handler handler;
  Ledger own_ledger{std::uint64_t{1} << 30U, 8 * options.connections_max};
  Ledger& ledger = options.ledger != nullptr ? *options.ledger : own_ledger;
  IdleSockets idle{options.connections_max};
  std::vector<Pool*> pools;
  std::size_t connections = 0;
  std::size_t requests = 0;  ///< In all pools.
};

/// One client's socket, with or without TLS. A failed read or write throws.
class Socket : public std::enable_shared_from_this<Socket> {
 public:
  Socket(Shared& shared, tcp::socket socket)
      : shared_(shared),
        descriptor_(shared.ledger.charge(Account::http_sockets, 1)),
        memory_(shared.ledger.charge(Account::http,
                                     shared.options.tls ? kTlsSocketBytes : kSocketBytes)),
        socket_(std::move(socket)),
        watchdog_(socket_.get_executor()) {
    ++shared_.connections;
  }
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() { --shared_.connections; }

  [[nodiscard]] const asio::ip::address& peer() const { return peer_; }
  [[nodiscard]] bool has_tls() const { return tls_.has_value(); }
  [[nodiscard]] Buffer& input() { return input_; }

  /// While the result lives, this socket may be closed to make way for another.
  [[nodiscard]] IdleSockets::Entry awaiting(Awaiting what) {
    return {shared_.idle, what, std::chrono::steady_clock::now(), [this] { close(); }};
  }

  awaitable<void> open() {
    peer_ = socket_.remote_endpoint().address();
    socket_.set_option(tcp::no_delay(true));
    if (shared_.options.tls) {
      const IdleSockets::Entry idle = awaiting(Awaiting::request);
      allow(shared_.options.header_timeout);
      tls_.emplace(socket_, shared_.options.tls->new_session().release());
      co_await tls_->async_handshake(asio::ssl::stream_base::server, use_awaitable);
    }
  }

  awaitable<void> read_more(std::size_t bytes) {
    const auto room = asio::buffer(input_.reserve(bytes), bytes);
    auto reading = tls_ ? tls_->async_read_some(room, use_awaitable)
                        : socket_.async_read_some(room, use_awaitable);
    input_.commit(co_await std::move(reading));
  }

  awaitable<void> write(std::string_view bytes) {
    const Ledger::Charge unsent = shared_.ledger.charge(Account::http, bytes.size());
    while (!bytes.empty()) {
      const IdleSockets::Entry idle = awaiting(Awaiting::transfer);
      allow(std::min(shared_.options.idle_timeout, shared_.options.send_timeout));
      const auto piece = asio::buffer(bytes.substr(0, kWriteBytes));
      auto writing = tls_ ? tls_->async_write_some(piece, use_awaitable)
                          : socket_.async_write_some(piece, use_awaitable);
      bytes.remove_prefix(co_await std::move(writing));
    }
  }

  /// Closing with input unread resets the connection, and the client would never see the answer.
  awaitable<void> linger() {
    const IdleSockets::Entry idle = awaiting(Awaiting::request);
    allow(shared_.options.header_timeout);
    tls_.reset();
    socket_.shutdown(tcp::socket::shutdown_send);
    for (;;) {
      input_.clear();
      co_await read_more(kSocketBytes);
    }
  }

  /// Closes the socket after `time`, unless called again before then.
  void allow(std::chrono::milliseconds time) {
    watchdog_.expires_after(time);
    watchdog_.async_wait([weak = weak_from_this()](error_code /*cancelled*/) {
      const auto self = weak.lock();
      if (self && self->watchdog_.expiry() <= std::chrono::steady_clock::now()) self->close();
    });
  }
  void allow_any_time() { watchdog_.expires_at(asio::steady_timer::time_point::max()); }

 private:
  void close() {
    error_code ignored;
    std::ignore = socket_.close(ignored);
    descriptor_.resize(0);
  }

  Shared& shared_;
  Ledger::Charge descriptor_;
  Ledger::Charge memory_;
  tcp::socket socket_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  asio::steady_timer watchdog_;
  asio::ip::address peer_;
  Buffer input_;
};

awaitable<void> pause_for(std::chrono::milliseconds time) {
  asio::steady_timer timer(co_await asio::this_coro::executor, time);
  co_await timer.async_wait(use_awaitable);
}

/// One request and its answer. Each step is left out once there is a `response_`.
class Transaction {
 public:
  Transaction(Shared& shared, Socket& socket)
      : shared_(shared), options_(shared.options), socket_(socket) {
    request_.memory = std::make_shared<Reservation>(shared.ledger);
    parser_.header_limit(kHeaderBytesMax);
    parser_.body_limit(options_.body_bytes_max);
  }

  /// Returns whether the connection may carry another request.
  awaitable<bool> run() {
    co_await receive_head();
    if (!response_ && options_.screen && has_large_body()) {
      const std::function<void()> screen = [this] { response_ = options_.screen(request_); };
      co_await ask_handler(screen);
    }
    if (!response_) co_await receive_body();
    if (!response_) {
      const std::function<void()> handle = [this] { response_ = shared_.handler(request_); };
      co_await ask_handler(handle);
    }
    // A client that is slow to read must not keep the memory of what it sent.
    std::string().swap(request_.body);
    std::string().swap(parser_.get().body());
    request_.memory->cancel_booking();
    request_.memory->shrink(body_capacity_);
    if (!response_->stream) request_.memory.reset();
    co_return co_await send();
  }

 private:
  [[nodiscard]] bool has_large_body() const {
    return parser_.chunked() || parser_.content_length().value_or(0) > kUnscreenedBodyBytesMax;
  }

  awaitable<void> receive_head() {
    const IdleSockets::Entry idle = socket_.awaiting(Awaiting::request);
    if (socket_.input().empty()) {
      socket_.input().shrink_to_fit();
      socket_.allow(options_.idle_timeout);
      co_await socket_.read_more(kHeaderReadBytes);
    }
    socket_.allow(options_.header_timeout);
    while (!parser_.is_header_done() && !response_) {
      if (needs_input()) co_await socket_.read_more(kHeaderReadBytes);
    }
    if (!response_) describe();
    expects_continue_ = boost::beast::iequals(parser_.get()["Expect"], "100-continue");
    parser_.get().clear();
  }

  awaitable<void> receive_body() {
    co_await make_room(parser_.content_length().value_or(0));
    if (!response_ && !parser_.is_done() && expects_continue_) {
      co_await socket_.write("HTTP/1.1 100 Continue\r\n\r\n");
    }
    std::string& body = parser_.get().body();
    while (!parser_.is_done() && !response_) {
      const std::size_t wanted = body.size() + socket_.input().size();
      if (parser_.chunked() && wanted > body.capacity()) co_await make_room(2 * wanted);
      if (response_ || !needs_input()) continue;
      const IdleSockets::Entry idle = socket_.awaiting(Awaiting::transfer);
      socket_.allow(options_.idle_timeout);
      co_await socket_.read_more(has_large_body() ? kBodyReadBytes : kHeaderReadBytes);
    }
    request_.body = std::move(body);
  }

  /// Gives the body that capacity, or refuses the request.
  awaitable<void> make_room(std::uint64_t bytes) {
    Reservation& memory = *request_.memory;
    const std::uint64_t expected = parser_.chunked() ? 0 : (kBodyCopies * bytes) + (bytes / 16);
    for (std::chrono::milliseconds waited{};
         !memory.could_grow(bytes) || !memory.try_book(expected) || !memory.try_grow(bytes);) {
      if (!memory.could_grow(bytes) || waited >= Reservation::kWaitMax) {
        response_ = error_response(memory.refusal(bytes));
        co_return;
      }
      const IdleSockets::Entry idle = socket_.awaiting(Awaiting::transfer);
      socket_.allow_any_time();
      co_await pause_for(Reservation::kRetryEvery);
      waited += Reservation::kRetryEvery;
    }
    parser_.get().body().reserve(bytes);
    memory.shrink(std::exchange(body_capacity_, bytes));
  }

  /// Parses some of the input, and refuses what is malformed. True if that needs more of it.
  bool needs_input() {
    Buffer& input = socket_.input();
    error_code error = wire::error::need_more;
    if (!input.empty()) input.consume(parser_.put(asio::buffer(input.view()), error));
    // The parser has no limit of its own on a chunk's size line or on trailers.
    if (error == wire::error::need_more && input.size() > kHeaderBytesMax) {
      error = wire::error::header_limit;
    }
    if (error && error != wire::error::need_more) refuse(error);
    return error == wire::error::need_more;
  }

  void describe() {
    const auto& head = parser_.get();
    if (std::distance(head.begin(), head.end()) > kFieldsMax) {
      response_ = error_response(431, "bad_request", fmt::format("over {} headers", kFieldsMax));
      return;
    }
    request_.method = head.method() == wire::verb::head ? "GET" : std::string(head.method_string());
    for (const auto& field : head) {
      auto& [name, value] = request_.headers.emplace_back(field.name_string(), field.value());
      std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    }
    request_.peer = socket_.peer().to_string();
    request_.from_loopback = is_loopback(socket_.peer());
    request_.over_tls = socket_.has_tls();
    if (!request_.set_target(head.target())) refuse(wire::error::bad_target);
  }

  void refuse(error_code error) {
    if (error == wire::error::body_limit) {
      const std::string limit = format_bytes(options_.body_bytes_max);
      response_ =
          error_response(413, "payload_too_large", "the body is over the limit of " + limit);
    } else if (error == wire::error::header_limit) {
      const std::string limit = format_bytes(kHeaderBytesMax);
      response_ = error_response(431, "bad_request", "the headers are over the limit of " + limit);
    } else {
      response_ = error_response(400, "bad_request", "malformed HTTP request: " + error.message());
    }
  }

  awaitable<void> ask_handler(const std::function<void()>& work) {
    pool_ = shared_.pools.at(options_.pool_of ? options_.pool_of(request_) : 0);
    if (!shared_.has_room_in(*pool_)) {
      response_ = error_response(503, "service_unavailable",
                                 "too many requests are waiting; try again shortly");
      co_return;
    }
    const bool succeeded = co_await run_in_pool(work);
    if (!succeeded)
      response_ = error_response(500, "internal_server_error", "see the server's log");
  }

  /// False if `work` threw.
  awaitable<bool> run_in_pool(const std::function<void()>& work) {
    socket_.allow_any_time();
    ++pool_->requests;
    ++shared_.requests;
    const bool succeeded = co_await asio::co_spawn(pool_->threads, guarded(work), use_awaitable);
    --pool_->requests;
    --shared_.requests;
    co_return succeeded;
  }

  static awaitable<bool> guarded(const std::function<void()>& work) {
    try {
      work();
    } catch (const std::exception& error) {
      log::error("an HTTP request failed: {}", error.what());
      co_return false;
    }
    co_return true;
  }

  awaitable<bool> send() {
    const Response& response = *response_;
    Framing framing = Framing::length;
    if (response.stream && response.stream->total_bytes == Stream::kUnknownBytes) {
      framing = parser_.get().version() >= 11 ? Framing::chunks : Framing::close;
    }
    const bool keep_alive = parser_.is_done() && parser_.keep_alive() && framing != Framing::close;
    const std::string head = head_of(response, framing, keep_alive);
    co_await socket_.write(head);
    if (parser_.get().method() != wire::verb::head) {
      co_await socket_.write(response.body);
      if (response.stream) co_await send_stream(*response.stream, framing);
    }
    co_return keep_alive;
  }

  awaitable<void> send_stream(const Stream& stream, Framing framing) {
    std::string piece;
    const std::function<void()> fetch = [&] { piece = stream.next(); };
    for (std::uint64_t left = stream.total_bytes; left > 0;) {
      const bool fetched = co_await run_in_pool(fetch);
      if (!fetched || piece.size() > left || (piece.empty() && framing == Framing::length)) {
        throw boost::system::system_error(wire::error::partial_message);
      }
      left = piece.empty() ? 0 : left - piece.size();
      if (framing == Framing::chunks) piece = fmt::format("{:x}\r\n{}\r\n", piece.size(), piece);
      co_await socket_.write(piece);
    }
  }

  Shared& shared_;
  const Options& options_;
  Socket& socket_;
  Pool* pool_ = nullptr;
  std::uint64_t body_capacity_ = 0;  ///< What has been charged for the body.
  Parser parser_;
  bool expects_continue_ = false;
  Request request_;
  std::optional<Response> response_;
};

awaitable<void> serve_socket(Shared& shared, std::shared_ptr<Socket> socket) {
  co_await socket->open();
  for (bool more = true; more;) {
    Transaction transaction(shared, *socket);
    more = co_await transaction.run();
  }
  co_await socket->linger();
}

class BeastServer final : public Server {
 public:
  BeastServer(Options options, Handler handler) : shared_(std::move(options), std::move(handler)) {
    for (const std::size_t threads : shared_.options.pool_threads) {
      shared_.pools.push_back(&pools_.emplace_back(threads));
    }
    const auto& [host, port] = shared_.options.address;
    const auto found = tcp::resolver(io_).resolve(host, std::to_string(port));
    acceptor_ = tcp::acceptor(io_, found.begin()->endpoint());
    address_ = {acceptor_.local_endpoint().address().to_string(),
                acceptor_.local_endpoint().port()};
    asio::co_spawn(io_, accept(), asio::detached);
    thread_ = std::thread([this] { io_.run(); });
  }

  BeastServer(const BeastServer&) = delete;
  BeastServer& operator=(const BeastServer&) = delete;
  ~BeastServer() override {
    io_.stop();
    thread_.join();
    for (Pool& pool : pools_) pool.threads.stop();
    for (Pool& pool : pools_) pool.threads.join();
  }

  [[nodiscard]] HostPort address() const override { return address_; }

 private:
  awaitable<void> accept() {
    for (;;) {
      error_code error;
      tcp::socket socket = co_await acceptor_.async_accept(redirect_error(use_awaitable, error));
      if (error) {
        log::warn("cannot accept an HTTP connection: {}", error.message());
        co_await pause_for(std::chrono::seconds(1));
        continue;
      }
      while (shared_.connections >= shared_.options.connections_max &&
             !shared_.idle.close_oldest(std::chrono::steady_clock::now())) {
        co_await pause_for(kFullServerPause);
      }
      auto client = std::make_shared<Socket>(shared_, std::move(socket));
      asio::co_spawn(io_, serve_socket(shared_, std::move(client)), asio::detached);
    }
  }

  // Work still queued in `pools_` owns connections, which need `io_` and `shared_` to end.
  Shared shared_;
  asio::io_context io_{1};
  std::deque<Pool> pools_;
  tcp::acceptor acceptor_{io_};
  HostPort address_;
  std::thread thread_;
};

}  // namespace

std::size_t connections_afforded(const Ledger& ledger) {
  constexpr std::uint64_t kFewest = 16;
  const std::uint64_t by_memory = ledger.limit(Account::http) / (2 * Reservation::kAssuredBytes);
  return std::min(ledger.limit(Account::http_sockets), std::max(by_memory, kFewest));
}

tl::expected<std::unique_ptr<Server>, std::string> Server::start(Options options, Handler handler) {
  const std::string address = to_string(options.address);
  // New threads inherit the mask, so signals stay with the threads that expect them.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  tl::expected<std::unique_ptr<Server>, std::string> started;
  try {
    started = std::make_unique<BeastServer>(std::move(options), std::move(handler));
  } catch (const boost::system::system_error& error) {
    started = tl::unexpected(
        fmt::format("cannot listen for HTTP on {}: {}", address, error.code().message()));
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return started;
}

}  // namespace waybill::http
