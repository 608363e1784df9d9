#include "cli/bench/socket.h"

#include <fmt/core.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <stdexcept>

#include "base/dialer.h"
#include "base/units.h"

namespace waybill::bench {
namespace {

void await_target(const Target& target, int fd, short events) {
  pollfd watched{.fd = fd, .events = events};
  if (poll(&watched, 1, static_cast<int>(target.timeout.count())) == 0) {
    throw std::runtime_error(fmt::format("{} did not answer within {}", target.url.redacted(),
                                         format_duration(target.timeout)));
  }
}

Descriptor connect_tcp(const Target& target) {
  auto socket =
      Dialer({target.url.host, target.url.port}, target.timeout).connect([&](int fd, short events) {
        await_target(target, fd, events);
      });
  if (!socket) {
    throw std::runtime_error(
        fmt::format("cannot connect to {}: {}", target.url.redacted(), socket.error()));
  }
  return std::move(*socket);
}

}  // namespace

template <typename T>
T Socket::checked(Parsed<T> result) const {
  if (!result) {
    throw std::runtime_error(
        fmt::format("TLS with {} failed: {}", target_.url.redacted(), result.error()));
  }
  return std::move(*result);
}

Socket::Socket(const Target& target) : target_(target), descriptor_(connect_tcp(target)) {
  if (target.url.tls) {
    start_tls();
  }
}

void Socket::start_tls() {
  const tls::Context context = checked(tls::client_context({.authorities = target_.ca_file}));
  SSL_CTX_set_options(context.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);
  // Many records for each system call, so that the generator is not the limit.
  SSL_CTX_set_read_ahead(context.get(), 1);
  SSL_CTX_set_default_read_buffer_len(context.get(), 256U << 10U);
  tls_ = checked(tls::connect(context.get(), fd(), target_.url.host,
                              [this](int /*fd*/, short events) { wait(events); }));
}

bool Socket::tls_would_block(int result) const {
  return result != 1 && checked(tls::awaited_event(tls_.get(), result)) != 0;
}

std::size_t Socket::send(std::string_view bytes) {
  if (!tls_) {
    const ssize_t sent = ::send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) {
      throw_errno("lost the connection to the broker");
    }
    return sent < 0 ? 0 : static_cast<std::size_t>(sent);
  }
  std::size_t total = 0;
  std::size_t sent = 0;
  while (total < bytes.size() && !tls_would_block(SSL_write_ex(tls_.get(), bytes.data() + total,
                                                               bytes.size() - total, &sent))) {
    total += sent;
  }
  return total;
}

bool Socket::receive(Buffer& into, std::size_t limit) {
  if (!tls_) {
    const ssize_t received = recv(fd(), into.reserve(limit), limit, 0);
    if (received > 0) {
      into.commit(static_cast<std::size_t>(received));
    }
    return received > 0 || (received < 0 && errno == EAGAIN);
  }
  // What OpenSSL has read ahead would never wake the loop, so it is all taken now.
  for (std::size_t total = 0; total < limit || SSL_has_pending(tls_.get()) == 1;) {
    std::size_t received = 0;
    const int result = SSL_read_ex(tls_.get(), into.reserve(SSL3_RT_MAX_PLAIN_LENGTH),
                                   SSL3_RT_MAX_PLAIN_LENGTH, &received);
    if (SSL_get_error(tls_.get(), result) == SSL_ERROR_ZERO_RETURN) {
      return false;
    }
    if (tls_would_block(result)) {
      break;
    }
    into.commit(received);
    total += received;
  }
  return true;
}

void Socket::wait(short events) const { await_target(target_, fd(), events); }

}  // namespace waybill::bench
