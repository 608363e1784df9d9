#include "cluster/peers.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>

#include "base/log.h"

namespace waybill::cluster {
namespace {

constexpr std::size_t kPeerInputBytes = 2 * kFrameBytesMax;
constexpr std::size_t kLinesMax = 512;
constexpr Milliseconds kCallTimeout{10'000};
constexpr Milliseconds kLingering{2000};

}  // namespace

Peers::Line::Line(net::EventLoop& loop, std::unique_ptr<Wire> own_wire)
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
    if (lines_.size() >= kLinesMax) {
      const auto oldest = std::ranges::find_if(
          lines_, [now](const Line& line) { return !line.caller.empty() && line.close_at > now; });
      if (oldest != lines_.end()) oldest->close_at = now;
    }
    Line& line =
        lines_.emplace_back(loop_, std::make_unique<Wire>(std::move(call->socket), security_));
    line.caller = call->peer.remote.host;
    line.close_at = now + kCallTimeout;
  }
}

std::shared_ptr<PeerConnection> Peers::dial(const std::string& address) {
  Wire& wire = *lines_.emplace_back(loop_, std::make_unique<Wire>(address, security_)).wire;
  // The leader's kernel acknowledges heartbeats however busy its core is, so this tells a leader
  // that is out of reach from one that is slow.
  const auto timeout = static_cast<unsigned>(kLeaderTimeout.count());
  ::setsockopt(wire.stream().fd(), IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout, sizeof timeout);
  return wire.connection();
}

void Peers::tend(Time now) {
  acceptor_.want(listener_.fd(), now >= accept_at_ ? EPOLLIN : 0U);
  lines_.remove_if([&](Line& line) { return !tend(line, now); });
}

bool Peers::tend(Line& line, Time now) {
  PeerConnection& connection = *line.wire->connection();
  if (!line.caller.empty() && !connection.ended) {
    const auto kind = connection.open ? Frame::peek(connection.input) : std::nullopt;
    if (!kind) return now < line.close_at;
    line.caller.clear();
    line.close_at = Time::max();
    line.watch.want(line.wire->stream().fd(), 0);
    on_call_(*kind, line.wire);
    if (!line.wire) return false;
  }
  if (line.wire->connection().use_count() > 1) return true;
  if (!line.caller.empty() && !connection.refusal.empty() && now >= complain_at_) {
    complain_at_ = now + kCallTimeout;
    log::warn("refused a peer at {}: {}", line.caller, connection.refusal);
  }

  // Closing with input unread would reset the connection, and wipe out the last words.
  line.close_at = std::min(line.close_at, now + kLingering);
  connection.input.clear();
  line.wire->send();
  if (!connection.output.empty()) return connection.open && now < line.close_at;
  if (!std::exchange(line.output_ended, true)) line.wire->stream().end_output();
  return !connection.ended && now < line.close_at;
}

void Peers::flush() {
  for (Line& line : lines_) {
    line.wire->send();
    line.watch.want(line.wire->stream().fd(), line.wire->wanted(kPeerInputBytes));
  }
}

}  // namespace waybill::cluster
