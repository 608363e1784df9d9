#include "cluster/wire.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "base/check.h"

namespace waybill::cluster {
namespace {

constexpr std::size_t kGreetingInputBytes = 4096;

unsigned copy_key(SSL* session, unsigned char* key, unsigned key_bytes_max) {
  const auto& own =
      *static_cast<const std::string*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(session)));
  return static_cast<unsigned>(own.copy(reinterpret_cast<char*>(key), key_bytes_max));
}

unsigned offer_key(SSL* session, const char* /*hint*/, char* identity, unsigned identity_bytes_max,
                   unsigned char* key, unsigned key_bytes_max) {
  std::strncpy(identity, "waybill", identity_bytes_max);
  return copy_key(session, key, key_bytes_max);
}

unsigned find_key(SSL* session, const char* /*identity*/, unsigned char* key,
                  unsigned key_bytes_max) {
  return copy_key(session, key, key_bytes_max);
}

/// Any failure shows when the socket is first used.
Descriptor start_connecting(const std::string& address) {
  const HostPort parsed = parse_host_port(address).value_or(HostPort{});
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(parsed.host.c_str(), std::to_string(parsed.port).c_str(), &hints, &found) !=
      0) {
    return Descriptor();
  }
  Descriptor socket(::socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  ::setsockopt(socket.get(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  std::ignore = ::connect(socket.get(), found->ai_addr, found->ai_addrlen);
  ::freeaddrinfo(found);
  return socket;
}

/// For a caller that does not speak TLS. A new socket has room for it.
void refuse_in_the_clear(int fd, std::string_view reason) {
  Buffer frame;
  FrameWriter(frame, Kind::refusal).rest(reason);
  std::ignore = ::send(fd, frame.data(), frame.size(), MSG_NOSIGNAL);
}

}  // namespace

PeerSecurity::PeerSecurity(Credentials credentials, bool tls)
    : credentials_(std::move(credentials)), key_(credentials_.digest("TLS key")) {
  if (!tls) return;
  context_.reset(SSL_CTX_new(TLS_method()));
  check(context_ != nullptr, "TLS is available");
  SSL_CTX* context = context_.get();
  SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
  SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256");
  SSL_CTX_set_app_data(context, &key_);
  SSL_CTX_set_psk_client_callback(context, offer_key);
  SSL_CTX_set_psk_server_callback(context, find_key);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                SSL_MODE_RELEASE_BUFFERS);
}

tls::Session PeerSecurity::new_session(Greeting::Side side) const {
  if (!context_) return nullptr;
  tls::Session session(SSL_new(context_.get()));
  check(session != nullptr, "there is memory for a TLS session");
  if (side == Greeting::Side::callee) {
    SSL_set_accept_state(session.get());
  } else {
    SSL_set_connect_state(session.get());
    // No authority is trusted, so a callee that offers a certificate in place of the key fails.
    SSL_set_verify(session.get(), SSL_VERIFY_PEER, nullptr);
  }
  return session;
}

Wire::Wire(const std::string& address, const PeerSecurity& security)
    : Wire(start_connecting(address), Greeting::Side::caller,
           security.new_session(Greeting::Side::caller), security) {}

Wire::Wire(Descriptor socket, const PeerSecurity& security)
    : Wire(std::move(socket), Greeting::Side::callee, security.new_session(Greeting::Side::callee),
           security) {}

Wire::Wire(Descriptor socket, Greeting::Side side, tls::Session session,
           const PeerSecurity& security)
    : tls_(session.get()),
      stream_(std::move(socket), std::move(session)),
      greeting_(side, security.credentials(), *connection_),
      calling_(side == Greeting::Side::caller) {}

void Wire::receive(std::size_t bytes_max) {
  if (!connection_->open) bytes_max = kGreetingInputBytes;
  if (connection_->ended || connection_->input.size() >= bytes_max || !finish_handshake()) return;
  (void)stream_.receive(connection_->input, std::min(bytes_max, kFrameBytesMax));
  if (!connection_->open) greeting_.advance();
  if (stream_.ended()) note_end();
}

void Wire::send() {
  if (calling_ && !connected_) {
    sockaddr_storage peer{};
    socklen_t size = sizeof peer;
    connected_ = ::getpeername(stream_.fd(), reinterpret_cast<sockaddr*>(&peer), &size) == 0;
  }
  if (!connection_->output.empty() && !finish_handshake()) return;
  stream_.send(connection_->output);
  if (!stream_.broken()) return;
  connection_->output.clear();
  // What the peer said last is still to be read.
  if (!connection_->open || stream_.ended()) note_end();
}

bool Wire::finish_handshake() {
  if (tls_ == nullptr || SSL_is_init_finished(tls_) != 0) return true;
  if (connection_->ended) return false;
  ERR_clear_error();
  const int error = SSL_get_error(tls_, SSL_do_handshake(tls_));
  if (error == SSL_ERROR_NONE) return true;
  if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) return false;
  if (error == SSL_ERROR_SSL) explain_failed_handshake();
  ERR_clear_error();
  connection_->output.clear();
  note_end();
  return false;
}

void Wire::explain_failed_handshake() {
  switch (ERR_GET_REASON(ERR_peek_error())) {
    case SSL_R_BINDER_DOES_NOT_VERIFY:
    // The alert that the callee sends for that depends on its OpenSSL.
    case SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER:
    case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:
      connection_->refusal = kWrongSecret;
      break;
    case SSL_R_WRONG_VERSION_NUMBER:
      connection_->refusal = kPeerTlsDiffers;
      if (!calling_) refuse_in_the_clear(stream_.fd(), connection_->refusal);
      break;
    default:
      connection_->refusal = "the TLS handshake failed: " + tls::last_error();
  }
}

void Wire::note_end() {
  connection_->ended = true;
  if (connected_ && !connection_->open && connection_->refusal.empty()) {
    connection_->refusal =
        "it hung up during the greeting; if that goes on, check that both nodes have the same "
        "peer-tls and peer secret";
  }
}

std::uint32_t Wire::wanted(std::size_t bytes_max) const {
  const bool reads = !connection_->ended && connection_->input.size() < bytes_max;
  const bool shaking_hands = tls_ != nullptr && SSL_in_init(tls_) != 0 && SSL_want_read(tls_);
  const bool writes =
      (!connection_->output.empty() && !shaking_hands) || stream_.read_wants_write();
  return (reads ? EPOLLIN : 0U) | (writes && !stream_.broken() ? EPOLLOUT : 0U);
}

void Watch::want(int fd, std::uint32_t events) {
  const std::uint32_t before = std::exchange(wanted_, events);
  if (events == before) return;
  if (events == 0) return loop_.forget(fd);
  before == 0 ? loop_.watch(fd, events, *this) : loop_.rewatch(fd, events, *this);
}

}  // namespace waybill::cluster
