#include "cli/bench/socket.h"

#include <fmt/core.h>
#include <openssl/err.h>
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

void Socket::FreeTls::operator()(SSL* tls) const { SSL_free(tls); }

Socket::Socket(const Target& target) : target_(target), descriptor_(connect_tcp(target)) {
  if (target.url.tls) {
    start_tls();
  }
}

void Socket::start_tls() {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_client_method()),
                                                                  SSL_CTX_free);
  if (target_.ca_file.empty()) {
    SSL_CTX_set_default_verify_paths(context.get());
  } else if (SSL_CTX_load_verify_file(context.get(), target_.ca_file.c_str()) != 1) {
    throw std::runtime_error(fmt::format("cannot read certificates from '{}'", target_.ca_file));
  }
  tls_.reset(SSL_new(context.get()));
  SSL* tls = tls_.get();
  SSL_set_verify(tls, SSL_VERIFY_PEER, nullptr);
  SSL_set1_host(tls, target_.url.host.c_str());
  SSL_set_tlsext_host_name(tls, target_.url.host.c_str());
  SSL_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_set_options(tls, SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_set_read_ahead(tls, 1);
  SSL_set_default_read_buffer_len(tls, 256U << 10U);
  SSL_set_fd(tls, fd());
  while (tls_would_block(SSL_connect(tls))) {
    wait(SSL_want_write(tls) ? POLLOUT : POLLIN);
  }
}

bool Socket::tls_would_block(int result) const {
  const int error = SSL_get_error(tls_.get(), result);
  if (error == SSL_ERROR_NONE || error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) {
    return error != SSL_ERROR_NONE;
  }
  const long verdict = SSL_get_verify_result(tls_.get());
  const char* reason = verdict != X509_V_OK ? X509_verify_cert_error_string(verdict)
                                            : ERR_reason_error_string(ERR_get_error());
  throw std::runtime_error(fmt::format("TLS with {} failed: {}", target_.url.redacted(),
                                       reason != nullptr ? reason : "the broker hung up"));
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
