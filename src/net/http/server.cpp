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
#include <thread>

#include "base/buffer.h"
#include "base/log.h"
#include "base/units.h"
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

constexpr std::size_t header_bytes_max = 32U << 10U;
constexpr std::size_t read_bytes = 64U << 10U;
constexpr std::size_t write_bytes = 256U << 10U;
constexpr std::uint64_t unscreened_body_bytes_max = 64U << 10U;

std::string head_of(const Response& response, bool keep_alive) {
  const auto phrase = wire::obsolete_reason(wire::int_to_status(response.status));
  std::string head = fmt::format("HTTP/1.1 {} {}\r\nConnection: {}\r\n", response.status,
                                 std::string_view(phrase), keep_alive ? "keep-alive" : "close");
  if (response.status != 204 && response.status != 304) {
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

/// What all connections share.
struct Site {
  Options options;
  Handler handler;
  asio::any_io_executor handlers;
  std::size_t connections = 0;
};

/// Serves one socket's requests in turn. A failed read or write throws, which ends it.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Site& site, tcp::socket socket)
      : site_(site), socket_(std::move(socket)), watchdog_(socket_.get_executor()) {
    ++site_.connections;
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { --site_.connections; }

  static awaitable<void> run(std::shared_ptr<Connection> self) {
    co_await self->open();
    for (bool more = true; more;) {
      more = co_await self->serve_one();
    }
    co_await self->linger();
  }

 private:
  awaitable<void> open() {
    peer_ = socket_.remote_endpoint().address();
    socket_.set_option(tcp::no_delay(true));
    if (site_.options.tls) {
      allow(site_.options.header_timeout);
      tls_.emplace(socket_, site_.options.tls->new_session().release());
      co_await tls_->async_handshake(asio::ssl::stream_base::server, use_awaitable);
    }
  }

  /// Returns whether the connection may carry another request.
  awaitable<bool> serve_one() {
    Parser parser;
    parser.header_limit(header_bytes_max);
    parser.body_limit(site_.options.body_bytes_max);
    Request request;
    std::optional<Response> response = co_await receive(parser, request);
    if (!response) {
      const std::function<void()> handle = [&] { response = site_.handler(request); };
      co_await on_handler_thread(handle, response);
    }
    const bool keep_alive = parser.is_done() && parser.keep_alive();
    const bool with_body = parser.get().method() != wire::verb::head;
    co_await send(*response, keep_alive, with_body);
    co_return keep_alive;
  }

  /// Fills `request`, or returns the refusal.
  awaitable<std::optional<Response>> receive(Parser& parser, Request& request) {
    if (input_.empty()) {
      input_.shrink_to_fit();
      allow(site_.options.idle_timeout);
      co_await read_more();
    }
    allow(site_.options.header_timeout);
    error_code error;
    while (!parser.is_header_done() && !error) {
      error = co_await parse_more(parser);
    }
    if (error || !describe(parser, request)) {
      co_return refusal(error ? error : wire::error::bad_target);
    }
    if (site_.options.screen &&
        (parser.chunked() || parser.content_length().value_or(0) > unscreened_body_bytes_max)) {
      std::optional<Response> answer;
      const std::function<void()> screen = [&] { answer = site_.options.screen(request); };
      co_await on_handler_thread(screen, answer);
      if (answer) {
        co_return answer;
      }
    }
    if (!parser.is_done() && boost::beast::iequals(parser.get()["Expect"], "100-continue")) {
      co_await write("HTTP/1.1 100 Continue\r\n\r\n");
    }
    while (!parser.is_done() && !error) {
      allow(site_.options.idle_timeout);
      error = co_await parse_more(parser);
    }
    request.body = std::move(parser.get().body());
    co_return error ? std::optional(refusal(error)) : std::nullopt;
  }

  awaitable<error_code> parse_more(Parser& parser) {
    error_code error = wire::error::need_more;
    if (!input_.empty()) {
      input_.consume(parser.put(asio::buffer(input_.view()), error));
    }
    if (error != wire::error::need_more) {
      co_return error;
    }
    // The parser has no limit of its own on a chunk's size line or on trailers.
    if (input_.size() > header_bytes_max) {
      co_return wire::error::header_limit;
    }
    co_await read_more();
    co_return error_code();
  }

  bool describe(const Parser& parser, Request& request) const {
    const auto& head = parser.get();
    request.method = head.method() == wire::verb::head ? "GET" : std::string(head.method_string());
    for (const auto& field : head) {
      auto& [name, value] = request.headers.emplace_back(field.name_string(), field.value());
      std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    }
    request.peer = peer_.to_string();
    request.from_loopback = is_loopback(peer_);
    request.over_tls = tls_.has_value();
    return request.set_target(head.target());
  }

  [[nodiscard]] Response refusal(error_code error) const {
    if (error == wire::error::body_limit) {
      const std::string limit = format_bytes(site_.options.body_bytes_max);
      return error_response(413, "payload_too_large", "the body is over the limit of " + limit);
    }
    if (error == wire::error::header_limit) {
      const std::string limit = format_bytes(header_bytes_max);
      return error_response(431, "bad_request", "the headers are over the limit of " + limit);
    }
    return error_response(400, "bad_request", "malformed HTTP request: " + error.message());
  }

  /// Sets `failure` if `work` throws.
  awaitable<void> on_handler_thread(const std::function<void()>& work,
                                    std::optional<Response>& failure) {
    watchdog_.expires_at(asio::steady_timer::time_point::max());
    co_await asio::co_spawn(site_.handlers, guarded(work, failure), use_awaitable);
  }

  static awaitable<void> guarded(const std::function<void()>& work,
                                 std::optional<Response>& failure) {
    try {
      work();
    } catch (const std::exception& error) {
      log::error("an HTTP request failed: {}", error.what());
      failure = error_response(500, "internal_server_error", "see the server's log");
    }
    co_return;
  }

  awaitable<void> send(const Response& response, bool keep_alive, bool with_body) {
    const std::string head = head_of(response, keep_alive);
    co_await write(head);
    if (!with_body) {
      co_return;
    }
    co_await write(response.body);
    std::string piece;
    const std::function<void()> fetch = [&] { piece = response.stream->next(); };
    for (auto left = response.stream ? response.stream->total_bytes : 0; left > 0;) {
      std::optional<Response> failure;
      co_await on_handler_thread(fetch, failure);
      if (failure || piece.empty() || piece.size() > left) {
        throw boost::system::system_error(wire::error::partial_message);
      }
      co_await write(piece);
      left -= piece.size();
    }
  }

  /// Closing with input unread resets the connection, and the client would never see the answer.
  awaitable<void> linger() {
    allow(site_.options.header_timeout);
    tls_.reset();
    socket_.shutdown(tcp::socket::shutdown_send);
    for (;;) {
      input_.clear();
      co_await read_more();
    }
  }

  awaitable<void> read_more() {
    const auto room = asio::buffer(input_.reserve(read_bytes), read_bytes);
    auto reading = tls_ ? tls_->async_read_some(room, use_awaitable)
                        : socket_.async_read_some(room, use_awaitable);
    input_.commit(co_await std::move(reading));
  }

  awaitable<void> write(std::string_view bytes) {
    while (!bytes.empty()) {
      allow(site_.options.idle_timeout);
      const auto piece = asio::buffer(bytes.substr(0, write_bytes));
      auto writing = tls_ ? tls_->async_write_some(piece, use_awaitable)
                          : socket_.async_write_some(piece, use_awaitable);
      bytes.remove_prefix(co_await std::move(writing));
    }
  }

  /// Closes the socket after `time`, unless called again before then.
  void allow(std::chrono::milliseconds time) {
    watchdog_.expires_after(time);
    watchdog_.async_wait([weak = weak_from_this()](error_code error) {
      const auto self = weak.lock();
      if (self && self->watchdog_.expiry() <= std::chrono::steady_clock::now()) {
        std::ignore = self->socket_.close(error);
      }
    });
  }

  Site& site_;
  tcp::socket socket_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  asio::steady_timer watchdog_;
  asio::ip::address peer_;
  Buffer input_;
};

class BeastServer final : public Server {
 public:
  BeastServer(Options options, Handler handler)
      : site_{.options = std::move(options), .handler = std::move(handler)},
        handlers_(site_.options.handler_threads) {
    site_.handlers = handlers_.get_executor();
    const auto& [host, port] = site_.options.address;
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
    handlers_.stop();
    handlers_.join();
  }

  [[nodiscard]] HostPort address() const override { return address_; }

 private:
  awaitable<void> accept() {
    for (;;) {
      error_code error;
      tcp::socket socket = co_await acceptor_.async_accept(redirect_error(use_awaitable, error));
      if (error) {
        log::warn("cannot accept an HTTP connection: {}", error.message());
        asio::steady_timer pause(io_, std::chrono::seconds(1));
        co_await pause.async_wait(use_awaitable);
      } else if (site_.connections >= site_.options.connections_max) {
        turn_away(socket);
      } else {
        auto connection = std::make_shared<Connection>(site_, std::move(socket));
        asio::co_spawn(io_, Connection::run(std::move(connection)), asio::detached);
      }
    }
  }

  void turn_away(tcp::socket& socket) const {
    const Response busy = error_response(
        503, "service_unavailable",
        fmt::format("the limit of {} HTTP connections is reached", site_.options.connections_max));
    error_code ignored;
    socket.write_some(asio::buffer(head_of(busy, false) + busy.body), ignored);
  }

  // Work still queued in `handlers_` owns connections, which need `io_` and `site_` to end.
  Site site_;
  asio::io_context io_{1};
  asio::thread_pool handlers_;
  tcp::acceptor acceptor_{io_};
  HostPort address_;
  std::thread thread_;
};

}  // namespace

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
