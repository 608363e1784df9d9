#include "library/client/transport.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>

namespace waybill::client {
namespace {

std::size_t bytes_moved(ssize_t result) {
  if (result > 0) {
    return static_cast<std::size_t>(result);
  }
  if (result == 0) {
    throw Error("the broker closed the socket");
  }
  if (errno != EAGAIN && errno != EINTR) {
    throw Error(std::generic_category().message(errno));
  }
  return 0;
}

}  // namespace

std::shared_ptr<ssl_ctx_st> make_tls_context(const TlsOptions& options) {
  auto context = tls::client_context({options.ca_file, options.cert_file, options.key_file});
  if (!context) {
    throw std::invalid_argument(context.error());
  }
  return std::move(*context);
}

Transport::Transport(Descriptor socket, const std::string& host, ssl_ctx_st* context,
                     const AwaitReady& await)
    : socket_(std::move(socket)) {
  if (context == nullptr) {
    return;
  }
  auto session = tls::connect(context, fd(), host, await);
  if (!session) {
    throw Error(session.error());
  }
  tls_ = std::move(*session);
}

void Transport::require_open() const {
  if (const auto event = tls::awaited_event(tls_.get(), 0); !event) {
    throw Error(event.error());
  }
}

std::size_t Transport::read(char* into, std::size_t size) {
  if (!tls_) {
    return bytes_moved(recv(fd(), into, size, 0));
  }
  // Only whole records are taken, so that none stays in OpenSSL where `poll` cannot see it.
  std::size_t total = 0;
  std::size_t count = 0;
  ERR_clear_error();
  while (size - total >= SSL3_RT_MAX_PLAIN_LENGTH &&
         SSL_read_ex(tls_.get(), into + total, size - total, &count) == 1) {
    total += count;
  }
  if (total == 0) {
    require_open();
  }
  return total;
}

std::size_t Transport::write(std::string_view bytes) {
  if (!tls_) {
    return bytes_moved(send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
  }
  std::size_t count = 0;
  ERR_clear_error();
  if (SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), &count) != 1) {
    require_open();
  }
  return count;
}

}  // namespace waybill::client
