#include "library/client/transport.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>

namespace waybill::client {
namespace {

constexpr const char* kHungUp = "the broker closed the socket";

Error system_failure(int number) { return Error(std::generic_category().message(number)); }

std::string tls_reason() {
  const unsigned long code = ERR_peek_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) {
    return system_failure(ERR_GET_REASON(code)).what();
  }
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : kHungUp;
}

void require_tls_file(int result, const std::string& path) {
  if (result != 1) {
    throw std::invalid_argument(fmt::format("cannot use TLS file '{}': {}", path, tls_reason()));
  }
}

std::size_t bytes_moved(ssize_t result) {
  if (result > 0) {
    return static_cast<std::size_t>(result);
  }
  if (result == 0) {
    throw Error(kHungUp);
  }
  if (errno != EAGAIN && errno != EINTR) {
    throw system_failure(errno);
  }
  return 0;
}

}  // namespace

std::shared_ptr<ssl_ctx_st> make_tls_context(const TlsOptions& options) {
  std::shared_ptr<SSL_CTX> owner(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX* context = owner.get();
  if (context == nullptr) {
    throw Error("cannot set up TLS: " + tls_reason());
  }
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  // An encrypted key is an error, not a prompt on the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  if (options.ca_file.empty()) {
    SSL_CTX_set_default_verify_paths(context);
  } else {
    require_tls_file(SSL_CTX_load_verify_file(context, options.ca_file.c_str()), options.ca_file);
  }
  if (!options.cert_file.empty()) {
    const std::string& key = options.key_file.empty() ? options.cert_file : options.key_file;
    require_tls_file(SSL_CTX_use_certificate_chain_file(context, options.cert_file.c_str()),
                     options.cert_file);
    require_tls_file(SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM), key);
  }
  return owner;
}

Transport::Transport(Descriptor socket, const std::string& host, ssl_ctx_st* tls,
                     const AwaitReady& await)
    : socket_(std::move(socket)), tls_(nullptr, SSL_free) {
  if (tls != nullptr) {
    start_tls(host, tls, await);
  }
}

void Transport::start_tls(const std::string& host, ssl_ctx_st* context, const AwaitReady& await) {
  tls_.reset(SSL_new(context));
  SSL* tls = tls_.get();
  bool ready = tls != nullptr && SSL_set_fd(tls, fd()) == 1;
  // An address is checked as one, and must not be sent as a server name.
  if (ready && X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host.c_str()) != 1) {
    ready = SSL_set1_host(tls, host.c_str()) == 1 && SSL_set_tlsext_host_name(tls, host.c_str());
  }
  if (!ready) {
    throw Error("cannot set up TLS: " + tls_reason());
  }
  while (true) {
    ERR_clear_error();
    const int result = SSL_connect(tls);
    if (result == 1) {
      return;
    }
    if (const long verdict = SSL_get_verify_result(tls); verdict != X509_V_OK) {
      throw Error(fmt::format("the broker's certificate is not accepted: {}",
                              X509_verify_cert_error_string(verdict)));
    }
    await(fd(), tls_wants(result));
  }
}

short Transport::tls_wants(int result) {
  switch (SSL_get_error(tls_.get(), result)) {
    case SSL_ERROR_WANT_READ:
      return POLLIN;
    case SSL_ERROR_WANT_WRITE:
      return POLLOUT;
    default:
      throw Error("TLS: " + tls_reason());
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
    tls_wants(0);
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
    tls_wants(0);
  }
  return count;
}

}  // namespace waybill::client
