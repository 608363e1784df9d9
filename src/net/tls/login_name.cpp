#include "net/tls/login_name.h"

#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>
#include <memory>

namespace waybill::tls {
namespace {

/// A context can carry only a pointer, and outlives whoever has made it.
constexpr std::array kLoginSources{LoginFrom::nothing, LoginFrom::common_name,
                                   LoginFrom::distinguished_name,
                                   LoginFrom::subject_alternative_name};

LoginFrom login_from(const SSL& session) {
  const void* from = SSL_CTX_get_app_data(SSL_get_SSL_CTX(&session));
  return from != nullptr ? *static_cast<const LoginFrom*>(from) : LoginFrom::nothing;
}

std::string as_utf8(const ASN1_STRING* text) {
  unsigned char* bytes = nullptr;
  const int size = ASN1_STRING_to_UTF8(&bytes, text);
  std::string utf8 = size > 0 ? std::string(bytes, bytes + size) : "";
  OPENSSL_free(bytes);
  return utf8;
}

/// Several are joined with commas, as on RabbitMQ.
std::string common_name(const X509_NAME* subject) {
  std::string name;
  for (int at = -1; (at = X509_NAME_get_index_by_NID(subject, NID_commonName, at)) >= 0;) {
    if (!name.empty()) name += ',';
    name += as_utf8(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
  }
  return name;
}

std::string distinguished_name(const X509_NAME* subject) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> out(BIO_new(BIO_s_mem()), BIO_free);
  const auto flags = XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB;
  if (X509_NAME_print_ex(out.get(), subject, 0, flags) <= 0) return "";
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(out.get(), &bytes);
  return {bytes, static_cast<std::size_t>(size)};
}

std::string first_dns_name(const X509* certificate) {
  const std::unique_ptr<GENERAL_NAMES, decltype(&GENERAL_NAMES_free)> names(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  for (int at = 0; at < sk_GENERAL_NAME_num(names.get()); ++at) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(names.get(), at);
    if (name->type == GEN_DNS) return as_utf8(name->d.dNSName);
  }
  return "";
}

}  // namespace

void set_login_from(ssl_ctx_st& context, LoginFrom from) {
  SSL_CTX_set_app_data(&context,
                       const_cast<LoginFrom*>(&kLoginSources[static_cast<std::size_t>(from)]));
}

bool gives_login_name(const ssl_st& session) { return login_from(session) != LoginFrom::nothing; }

std::optional<std::string> login_name(const ssl_st& session) {
  const LoginFrom from = login_from(session);
  const X509* certificate = SSL_get0_peer_certificate(&session);
  if (from == LoginFrom::nothing || certificate == nullptr ||
      SSL_get_verify_result(&session) != X509_V_OK) {
    return std::nullopt;
  }
  if (from == LoginFrom::subject_alternative_name) return first_dns_name(certificate);
  const X509_NAME* subject = X509_get_subject_name(certificate);
  return from == LoginFrom::common_name ? common_name(subject) : distinguished_name(subject);
}

}  // namespace waybill::tls
