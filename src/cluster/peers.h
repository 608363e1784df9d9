#pragma once

#include <functional>
#include <list>
#include <memory>
#include <string>

#include "cluster/timing.h"
#include "cluster/wire.h"

namespace waybill::cluster {

/// The peer port, and the sockets of the connections between leader and follower. For the core
/// thread.
class Peers {
 public:
  /// Gets an incoming connection that has proved the secret and sent its first message. Unless it
  /// keeps the connection or moves the wire out, the socket is closed.
  using OnCall = std::function<void(Kind, std::unique_ptr<Wire>&)>;

  /// Takes the port.
  Peers(net::EventLoop& loop, const HostPort& address, const PeerSecurity& security);

  [[nodiscard]] HostPort address() const { return listener_.address(); }
  void listen(OnCall on_call);

  [[nodiscard]] std::shared_ptr<PeerConnection> dial(const std::string& address);

  /// Hands on the calls that are ready, and closes what is over. Call it after the loop's events.
  void tend(Time now);

  /// Sends what connections hold.
  void flush();

  [[nodiscard]] std::size_t size() const { return sockets_.size(); }

 private:
  struct Socket {
    Socket(net::EventLoop& loop, std::unique_ptr<Wire> wire);

    std::unique_ptr<Wire> wire;
    Watch watch;
    std::string caller;  ///< Its address, until the call is handed on.
    Time close_at = Time::max();
    bool output_ended = false;
  };

  void accept();

  /// False once the socket should be closed.
  [[nodiscard]] bool tend(Socket& socket, Time now);

  net::EventLoop& loop_;
  const PeerSecurity& security_;
  net::Listener listener_;
  Watch acceptor_;
  OnCall on_call_;
  std::list<Socket> sockets_;
  Time accept_at_;
  Time complain_at_;
};

}  // namespace waybill::cluster
