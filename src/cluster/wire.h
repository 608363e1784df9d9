#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "cluster/greeting.h"
#include "net/event_loop.h"
#include "net/stream.h"

namespace waybill::cluster {

/// How a node secures its connections. Any thread may use it.
///
/// With TLS, the secret also yields a pre-shared key for TLS 1.3, so peers need no certificates.
/// The session's own keys derive from that key, so nobody without the secret can sit in between.
class PeerSecurity {
 public:
  PeerSecurity(Credentials credentials, bool tls);
  PeerSecurity(const PeerSecurity&) = delete;
  PeerSecurity& operator=(const PeerSecurity&) = delete;
  ~PeerSecurity() = default;

  [[nodiscard]] const Credentials& credentials() const { return credentials_; }

  /// Null without TLS.
  [[nodiscard]] tls::Session new_session(Greeting::Side side) const;

 private:
  Credentials credentials_;
  std::string key_;
  std::unique_ptr<ssl_ctx_st, tls::Free> context_;
};

/// Moves a connection's bytes over a socket, never waiting, and greets the peer. A failure of any
/// kind ends the connection. One thread at a time may use it.
class Wire {
 public:
  /// Calls a numeric address.
  Wire(const std::string& address, const PeerSecurity& security);

  /// Answers a call.
  Wire(Descriptor socket, const PeerSecurity& security);

  [[nodiscard]] const std::shared_ptr<PeerConnection>& connection() const { return connection_; }
  [[nodiscard]] net::Stream& stream() { return stream_; }

  /// Reads until the connection's input holds about `bytes_max`.
  void receive(std::size_t bytes_max);
  void send();

  /// The events to wait for, of `epoll` or of `poll`.
  [[nodiscard]] std::uint32_t wanted(std::size_t bytes_max) const;

 private:
  Wire(Descriptor socket, Greeting::Side side, tls::Session session, const PeerSecurity& security);

  /// False until TLS, if there is any, can carry the connection's bytes.
  [[nodiscard]] bool finish_handshake();
  void explain_failed_handshake();
  void note_end();

  std::shared_ptr<PeerConnection> connection_ = std::make_shared<PeerConnection>();
  ssl_st* tls_;
  net::Stream stream_;
  Greeting greeting_;
  bool calling_;
  bool connected_ = false;
};

/// Has a loop watch one socket for changing events. With none wanted, not even a hang-up wakes it.
class Watch final : public net::EventLoop::Watcher {
 public:
  Watch(net::EventLoop& loop, std::function<void()> on_ready)
      : loop_(loop), on_ready_(std::move(on_ready)) {}

  /// `fd` may change only while nothing is wanted.
  void want(int fd, std::uint32_t events);

  void on_ready(std::uint32_t /*events*/) override { on_ready_(); }

 private:
  net::EventLoop& loop_;
  std::function<void()> on_ready_;
  std::uint32_t wanted_ = 0;
};

}  // namespace waybill::cluster
