#include "base/tls.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <system_error>

#include "base/check.h"

namespace waybill::tls {
namespace {

tl::unexpected<std::string> unusable_file(const std::string& path) {
  return tl::unexpected(fmt::format("cannot use TLS file '{}': {}", path, last_error()));
}

bool expect_host(SSL* session, const std::string& host) {
  // An address is checked as one, and must not be sent as a server name.
  return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) == 1 ||
         (SSL_set1_host(session, host.c_str()) == 1 &&
          SSL_set_tlsext_host_name(session, host.c_str()) == 1);
}

}  // namespace

void Free::operator()(ssl_st* session) const { SSL_free(session); }
void Free::operator()(ssl_ctx_st* context) const { SSL_CTX_free(context); }

Context new_context() {
  ERR_clear_error();
  Context context(SSL_CTX_new(TLS_method()));
  check(context != nullptr, "OpenSSL makes a context");
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context.get(),
                   SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return -1; });
  return context;
}

std::string last_error() {
  const auto code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) {
    return std::system_category().message(ERR_GET_REASON(code));
  }
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "unknown error";
}

Parsed<Context> client_context(const ClientFiles& files) {
  Context owner = new_context();
  SSL_CTX* context = owner.get();
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  if (files.authorities.empty()) {
    SSL_CTX_set_default_verify_paths(context);
  } else if (SSL_CTX_load_verify_file(context, files.authorities.c_str()) != 1) {
    return unusable_file(files.authorities);
  }
  if (files.certificate.empty()) {
    return owner;
  }
  if (SSL_CTX_use_certificate_chain_file(context, files.certificate.c_str()) != 1) {
    return unusable_file(files.certificate);
  }
  const std::string& key = files.key.empty() ? files.certificate : files.key;
  if (SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) != 1) {
    return unusable_file(key);
  }
  return owner;
}

Parsed<Session> connect(ssl_ctx_st* context, int fd, const std::string& host,
                        const AwaitReady& await) {
  Session session(SSL_new(context));
  if (!session || SSL_set_fd(session.get(), fd) != 1 || !expect_host(session.get(), host)) {
    return tl::unexpected("cannot set up TLS: " + last_error());
  }
  while (true) {
    ERR_clear_error();
    const int result = SSL_connect(session.get());
    if (result == 1) {
      return session;
    }
    if (const long problem = SSL_get_verify_result(session.get()); problem != X509_V_OK) {
      return tl::unexpected(fmt::format("the broker's certificate is not accepted: {}",
                                        X509_verify_cert_error_string(problem)));
    }
    const Parsed<short> event = awaited_event(session.get(), result);
    if (!event) {
      return tl::unexpected(event.error());
    }
    await(fd, *event);
  }
}

Parsed<short> awaited_event(const ssl_st* session, int result) {
  switch (SSL_get_error(session, result)) {
    case SSL_ERROR_WANT_READ:
      return POLLIN;
    case SSL_ERROR_WANT_WRITE:
      return POLLOUT;
    default:
      return tl::unexpected(
          "TLS: " + (ERR_peek_error() != 0 ? last_error() : "the broker closed the socket"));
  }
}

}  // namespace waybill::tls
