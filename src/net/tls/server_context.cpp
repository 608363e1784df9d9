#include "net/tls/server_context.h"

#include <fmt/core.h>
#include <openssl/ssl.h>

#include <array>
#include <ctime>
#include <string_view>

#include "base/check.h"

namespace waybill::tls {
namespace {

tl::unexpected<std::string> unusable(std::string_view what, const std::string& path) {
  return tl::unexpected(fmt::format("cannot use the TLS {} '{}': {}", what, path, last_error()));
}

void apply_safe_defaults(SSL_CTX* context) {
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
  SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  // Resuming a session with a client certificate fails unless the context has a name.
  static constexpr std::array<unsigned char, 7> name{'w', 'a', 'y', 'b', 'i', 'l', 'l'};
  SSL_CTX_set_session_id_context(context, name.data(), name.size());
}

tl::expected<Context, std::string> read_context(const Settings& settings) {
  if (settings.require_client_certificate && settings.client_ca.empty()) {
    return tl::unexpected<std::string>("requiring client certificates needs a client CA");
  }
  Context owner = new_context();
  SSL_CTX* context = owner.get();
  apply_safe_defaults(context);
  set_login_from(*context, settings.login_from);

  if (SSL_CTX_use_certificate_chain_file(context, settings.certificate.c_str()) != 1) {
    return unusable("certificate", settings.certificate);
  }
  if (SSL_CTX_use_PrivateKey_file(context, settings.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return unusable("key", settings.key);
  }
  if (!settings.client_ca.empty()) {
    if (SSL_CTX_load_verify_file(context, settings.client_ca.c_str()) != 1) {
      return unusable("client CA", settings.client_ca);
    }
    SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(settings.client_ca.c_str()));
    const int demand = settings.require_client_certificate ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | demand, nullptr);
  }
  return owner;
}

std::chrono::sys_seconds not_after(const X509* certificate) {
  std::tm fields{};
  ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &fields);
  return std::chrono::sys_seconds(std::chrono::seconds(::timegm(&fields)));
}

Expiry read_expiry(SSL_CTX* context) {
  Expiry expiry{.chain = {not_after(SSL_CTX_get0_certificate(context))}};
  STACK_OF(X509)* chain = nullptr;
  SSL_CTX_get0_chain_certs(context, &chain);
  for (int at = 0; at < sk_X509_num(chain); ++at) {
    expiry.chain.push_back(not_after(sk_X509_value(chain, at)));
  }
  const auto* trusted = X509_STORE_get0_objects(SSL_CTX_get_cert_store(context));
  for (int at = 0; at < sk_X509_OBJECT_num(trusted); ++at) {
    const X509* authority = X509_OBJECT_get0_X509(sk_X509_OBJECT_value(trusted, at));
    if (authority != nullptr) expiry.client_ca.push_back(not_after(authority));
  }
  return expiry;
}

}  // namespace

tl::expected<std::shared_ptr<ServerContext>, std::string> ServerContext::load(Settings settings) {
  std::shared_ptr<ServerContext> made(new ServerContext(std::move(settings)));
  return made->reload().map([&] { return made; });
}

tl::expected<void, std::string> ServerContext::reload() {
  return read_context(settings_).map([this](Context fresh) {
    const std::scoped_lock lock(mutex_);
    expiry_ = read_expiry(fresh.get());
    context_ = std::move(fresh);
  });
}

Session ServerContext::new_session() const {
  const std::scoped_lock lock(mutex_);
  Session session(SSL_new(context_.get()));
  check(session != nullptr, "OpenSSL makes a session");
  SSL_set_accept_state(session.get());
  return session;
}

Expiry ServerContext::expiry() const {
  const std::scoped_lock lock(mutex_);
  return expiry_;
}

}  // namespace waybill::tls
