#include "net/stream.h"

#include <linux/tcp.h>
#include <netdb.h>
#include <netinet/in.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <climits>
#include <stdexcept>
#include <vector>

#include "base/log.h"

namespace waybill::net {
namespace {

constexpr std::size_t kTlsRecordBytes = 16U << 10U;
/// See `Stream::needs_small_segments`.
constexpr std::size_t kSmallSegmentBytes = 32'000;

void set_option(int fd, int level, int option, int value = 1) {
  ::setsockopt(fd, level, option, &value, sizeof value);
}

/// `get` is `getsockname` or `getpeername`.
HostPort address_of(int fd, decltype(::getsockname) get) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (get(fd, generic, &size) != 0 ||
      ::getnameinfo(generic, size, host.data(), host.size(), port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return {"unknown", 0};
  }
  std::string_view text = host.data();
  if (text.starts_with("::ffff:") && text.find('.') != std::string_view::npos)
    text.remove_prefix(7);
  return {std::string(text), static_cast<std::uint16_t>(std::stoi(port.data()))};
}

}  // namespace

Stream::Stream(Descriptor socket, tls::Session session)
    : socket_(std::move(socket)), tls_(std::move(session)) {
  if (tls_) SSL_set_fd(tls_.get(), socket_.get());
}

bool Stream::in_handshake() const { return tls_ && SSL_is_init_finished(tls_.get()) == 0; }

bool Stream::awaits_name() const { return in_handshake() && tls::gives_login_name(*tls_); }

void Stream::shake_hands() {
  const int result = SSL_do_handshake(tls_.get());
  read_wants_write_ = result <= 0 && SSL_get_error(tls_.get(), result) == SSL_ERROR_WANT_WRITE;
  if (result <= 0) on_tls_failure(result);
}

std::optional<std::string> Stream::certified_name() const {
  return tls_ ? tls::login_name(*tls_) : std::nullopt;
}

std::size_t Stream::receive(Buffer& into, std::size_t limit) {
  char* room = into.reserve(limit + kTlsRecordBytes);
  std::size_t received = 0;
  if (tls_) {
    received = receive_tls(room, limit);
  } else if (const auto got = ::recv(socket_.get(), room, limit, 0); got > 0) {
    received = static_cast<std::size_t>(got);
  } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
    ended_ = true;
    broken_ |= got != 0;
  }
  into.commit(received);
  return received;
}

/// Each read has room for a whole record, so OpenSSL keeps nothing back that epoll would not
/// report.
std::size_t Stream::receive_tls(char* into, std::size_t limit) {
  std::size_t received = 0;
  read_wants_write_ = false;
  while (received < limit) {
    const int got = SSL_read(tls_.get(), into + received, static_cast<int>(kTlsRecordBytes));
    if (got <= 0) {
      read_wants_write_ = SSL_get_error(tls_.get(), got) == SSL_ERROR_WANT_WRITE;
      on_tls_failure(got);
      break;
    }
    received += static_cast<std::size_t>(got);
    has_decrypted_ = true;
  }
  return received;
}

void Stream::on_tls_failure(int result) {
  const int error = SSL_get_error(tls_.get(), result);
  if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) return;
  // After any fatal error OpenSSL says that it is in the handshake.
  if (error == SSL_ERROR_SSL && !has_decrypted_ && in_handshake()) {
    log::warn("TLS with {} failed: {}", to_string(address_of(fd(), ::getpeername)),
              tls::last_error());
  }
  ERR_clear_error();
  ended_ = true;
  broken_ |= error != SSL_ERROR_ZERO_RETURN;
}

/// Loopback's segments have 64 kB. A window that does not grow, such as Java's, can fall below
/// that, and TCP then sends nothing for 200 ms. Smaller segments for all would halve the best
/// rates.
bool Stream::needs_small_segments() {
  if (has_wide_window_) return false;
  tcp_info info{};
  socklen_t size = sizeof info;
  ::getsockopt(fd(), IPPROTO_TCP, TCP_INFO, &info, &size);
  has_wide_window_ = info.tcpi_snd_wnd >= 4 * info.tcpi_snd_mss;
  return !has_wide_window_;
}

void Stream::send(Buffer& from) {
  // OpenSSL writes each record by itself, and each would leave as a packet of its own.
  const bool corks = tls_ && from.size() > 2 * kTlsRecordBytes && !needs_small_segments();
  if (corks) set_option(fd(), IPPROTO_TCP, TCP_CORK);
  const std::size_t before = from.size();
  while (!from.empty() && !broken_ && (tls_ ? send_tls(from) : send_plain(from))) {
  }
  bytes_sent_ += before - from.size();
  if (corks) set_option(fd(), IPPROTO_TCP, TCP_CORK, 0);
}

bool Stream::send_tls(Buffer& from) {
  const int size = static_cast<int>(std::min<std::size_t>(from.size(), 1U << 30U));
  const int put = SSL_write(tls_.get(), from.data(), size);
  put > 0 ? from.consume(static_cast<std::size_t>(put)) : on_tls_failure(put);
  return put > 0;
}

bool Stream::send_plain(Buffer& from) {
  const std::size_t room = kSmallSegmentBytes - segment_bytes_;
  const bool ends_segment = from.size() >= room && needs_small_segments();
  const std::size_t size = ends_segment ? room : from.size();
  const auto put = ::send(fd(), from.data(), size, MSG_NOSIGNAL | (ends_segment ? MSG_EOR : 0));
  if (put < 0) {
    broken_ = errno != EAGAIN && errno != EINTR;
    return errno == EINTR;
  }
  const auto sent = static_cast<std::size_t>(put);
  from.consume(sent);
  segment_bytes_ = (segment_bytes_ + sent) % kSmallSegmentBytes;
  return sent == size;
}

std::size_t Stream::send_pieces(std::span<const std::string_view> pieces) {
  if (tls_ || broken_ || needs_small_segments()) return 0;
  std::vector<iovec> parts;
  for (const auto piece : pieces.first(std::min<std::size_t>(pieces.size(), IOV_MAX))) {
    parts.push_back({const_cast<char*>(piece.data()), piece.size()});
  }
  const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  const auto put = ::sendmsg(socket_.get(), &message, MSG_NOSIGNAL);
  broken_ = put < 0 && errno != EAGAIN && errno != EINTR;
  const auto sent = put < 0 ? 0 : static_cast<std::size_t>(put);
  bytes_sent_ += sent;
  return sent;
}

void Stream::end_output() {
  if (tls_ && !broken_ && SSL_shutdown(tls_.get()) < 0) ERR_clear_error();
  ::shutdown(socket_.get(), SHUT_WR);
}

Listener::Listener(const HostPort& address) {
  const std::string failure = "cannot listen on " + to_string(address);
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error =
      ::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
  if (error != 0) throw std::runtime_error(fmt::format("{}: {}", failure, ::gai_strerror(error)));
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(found, ::freeaddrinfo);
  socket_ = {::socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), failure};
  set_option(fd(), SOL_SOCKET, SO_REUSEADDR);
  // Accepted sockets inherit these.
  set_option(fd(), IPPROTO_TCP, TCP_NODELAY);
  set_option(fd(), SOL_SOCKET, SO_KEEPALIVE);
  if (::bind(fd(), found->ai_addr, found->ai_addrlen) != 0) throw_errno(failure);
}

void Listener::listen() {
  if (::listen(fd(), SOMAXCONN) != 0) throw_errno("cannot listen on " + to_string(address()));
}

HostPort Listener::address() const { return address_of(fd(), ::getsockname); }

std::optional<Listener::Accepted> Listener::accept() {
  Descriptor socket(::accept4(fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (socket.get() < 0) return std::nullopt;
  Peer peer{address_of(socket.get(), ::getpeername), address_of(socket.get(), ::getsockname)};
  peer.loopback = peer.remote.host.starts_with("127.") || peer.remote.host == "::1";
  if (peer.loopback) {
    // There is no network to congest, and BBR's pacing timers would take a third of the core.
    constexpr std::string_view kUnpaced = "reno";
    ::setsockopt(socket.get(), IPPROTO_TCP, TCP_CONGESTION, kUnpaced.data(), kUnpaced.size());
  }
  return Accepted{std::move(socket), std::move(peer)};
}

}  // namespace waybill::net
