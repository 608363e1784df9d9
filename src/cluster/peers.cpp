#include "cluster/peers.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>

#include "base/log.h"

namespace waybill::cluster {
namespace {

constexpr std::size_t kPeerInputBytes = 2 * kFrameBytesMax;
constexpr std::size_t kPeerSocketsMax = 512;
constexpr Milliseconds kCallTimeout{10'000};
constexpr Milliseconds kLingering{2000};

}  // namespace

Peers::Socket::Socket(net::EventLoop& loop, std::unique_ptr<Wire> own_wire)
    : wire(std::move(own_wire)), watch(loop, [this] { wire->receive(kPeerInputBytes); }) {}

Peers::Peers(net::EventLoop& loop, const HostPort& address, const PeerSecurity& security)
    : loop_(loop), security_(security), listener_(address), acceptor_(loop, [this] { accept(); }) {}

void Peers::listen(OnCall on_call) {
  on_call_ = std::move(on_call);
  listener_.listen();
}

void Peers::accept() {
  const Time now = std::chrono::steady_clock::now();
  for (int accepted = 0; accepted < 64; ++accepted) {
    auto call = listener_.accept();
    if (!call) {
      if (errno != EAGAIN) accept_at_ = now + kStepEvery;
      return;
    }
    // The oldest gives way, so that callers who never speak cannot keep a node out.
    if (sockets_.size() >= kPeerSocketsMax) {
      const auto oldest = std::ranges::find_if(sockets_, [now](const Socket& socket) {
        return !socket.caller.empty() && socket.close_at > now;
      });
      if (oldest != sockets_.end()) oldest->close_at = now;
    }
    Socket& socket =
        sockets_.emplace_back(loop_, std::make_unique<Wire>(std::move(call->socket), security_));
    socket.caller = call->peer.remote.host;
    socket.close_at = now + kCallTimeout;
  }
}

std::shared_ptr<PeerConnection> Peers::dial(const std::string& address) {
  Wire& wire = *sockets_.emplace_back(loop_, std::make_unique<Wire>(address, security_)).wire;
  // The leader's kernel acknowledges heartbeats however busy its core is, so this tells a leader
  // that is out of reach from one that is slow.
  const auto timeout = static_cast<unsigned>(kLeaderTimeout.count());
  ::setsockopt(wire.stream().fd(), IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout, sizeof timeout);
  return wire.connection();
}

void Peers::tend(Time now) {
  acceptor_.want(listener_.fd(), now >= accept_at_ ? EPOLLIN : 0U);
  sockets_.remove_if([&](Socket& socket) { return !tend(socket, now); });
}

bool Peers::tend(Socket& socket, Time now) {
  PeerConnection& connection = *socket.wire->connection();
  if (!socket.caller.empty() && !connection.ended) {
    const auto kind = connection.open ? Frame::peek(connection.input) : std::nullopt;
    if (!kind) return now < socket.close_at;
    socket.caller.clear();
    socket.close_at = Time::max();
    socket.watch.want(socket.wire->stream().fd(), 0);
    on_call_(*kind, socket.wire);
    if (!socket.wire) return false;
  }
  if (socket.wire->connection().use_count() > 1) return true;
  if (!socket.caller.empty() && !connection.refusal.empty() && now >= complain_at_) {
    complain_at_ = now + kCallTimeout;
    log::warn("refused a peer at {}: {}", socket.caller, connection.refusal);
  }

  // Closing with input unread would reset the connection, and wipe out the last words.
  socket.close_at = std::min(socket.close_at, now + kLingering);
  connection.input.clear();
  socket.wire->send();
  if (!connection.output.empty()) return connection.open && now < socket.close_at;
  if (!std::exchange(socket.output_ended, true)) socket.wire->stream().end_output();
  return !connection.ended && now < socket.close_at;
}

void Peers::flush() {
  for (Socket& socket : sockets_) {
    socket.wire->send();
    socket.watch.want(socket.wire->stream().fd(), socket.wire->wanted(kPeerInputBytes));
  }
}

}  // namespace waybill::cluster
