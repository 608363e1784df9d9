#include "cluster/tunnels.h"

#include <utility>

#include "net/read_coalescing.h"

namespace waybill::cluster {
namespace {

constexpr std::size_t kTunnelBytes = 96U << 10U;

/// For a leader to be elected, and for the last bytes to be taken.
constexpr Milliseconds kClientTimeout{5000};

void write_address(FrameWriter& frame, const HostPort& address) {
  frame.text(address.host).value(address.port);
}

HostPort read_address(Frame& frame) {
  return {std::string(frame.text()), frame.value<std::uint16_t>()};
}

}  // namespace

class Tunnels::Tunnel {
 public:
  Tunnel(Tunnels& owner, net::Stream client, net::Peer peer)
      : owner_(owner),
        client_(std::move(client)),
        peer_(std::move(peer)),
        client_watch_(owner.server_.loop(), [this] { adopted_ ? pump(true) : shake_hands(); }),
        wire_watch_(owner.server_.loop(), [this] { pump(false); }),
        coalescing_(owner.server_.loop(), client_, client_watch_) {}

  /// False once it is over.
  [[nodiscard]] bool tend(bool serving, Time now) {
    const std::optional<LeaderAddress>& leader = owner_.leader_;
    if (now >= close_at_) return false;
    if (adopted_) {
      // Time for the old leader's connection.close to come through, if it sends one.
      if (leader != leader_) close_at_ = std::min(close_at_, now + kBeatEvery);
      return true;
    }
    if (wire_ && (wire_->connection()->ended || leader != leader_)) {
      wire_watch_.want(wire_->stream().fd(), 0);
      wire_.reset();
      dial_at_ = now + kStepEvery / 2;
    }
    if (serving) {
      client_watch_.want(client_.fd(), 0);
      owner_.server_.adopt(std::move(client_), std::move(peer_));
      return false;
    }
    if (!wire_ && leader && !leader->address.empty() && now >= dial_at_) {
      leader_ = leader;
      wire_.emplace(leader->address, owner_.security_);
      shake_hands();
    }
    return true;
  }

 private:
  /// The leader has to be told whom the client's certificate names.
  void shake_hands() {
    if (client_.awaits_name()) client_.shake_hands();
    if (client_.ended()) close_at_ = {};
    const std::uint32_t events = client_.read_wants_write() ? EPOLLOUT : EPOLLIN;
    client_watch_.want(client_.fd(), client_.awaits_name() && !client_.ended() ? events : 0);
    if (wire_) pump(false);
  }

  void pump(bool from_client) {
    PeerConnection& connection = *wire_->connection();
    if (!from_client) wire_->receive(kTunnelBytes);
    if (!adopted_) introduce(connection);
    if (adopted_) {
      if (from_client && reads_client()) {
        const std::size_t bytes = client_.receive(connection.output, kTunnelBytes);
        coalescing_.on_read(std::chrono::steady_clock::now(), bytes, bytes >= kTunnelBytes);
      }
      client_.send(connection.input);
    }
    wire_->send();
    if (adopted_) pass_on_ends(connection);
    wire_watch_.want(wire_->stream().fd(), wire_->wanted(kTunnelBytes));
    // An idle client must hold no buffers.
    if (connection.input.empty()) connection.input.shrink_to_fit();
    if (connection.output.empty()) connection.output.shrink_to_fit();
  }

  /// Nothing is read from the client until a leader has taken it, so it can still go to another.
  void introduce(PeerConnection& connection) {
    if (!connection.open) introduced_ = false;
    if (!connection.open || connection.ended || client_.awaits_name()) return;
    if (!std::exchange(introduced_, true)) {
      FrameWriter frame(connection.output, Kind::client);
      write_address(frame, peer_.remote);
      write_address(frame, peer_.local);
      frame.value<std::uint8_t>(peer_.loopback).value<std::uint8_t>(peer_.tls);
      if (const auto name = client_.certified_name()) frame.text(*name);
    }
    if (Frame::peek(connection.input) != Kind::adopted) return;
    (void)Frame::take(connection.input);
    adopted_ = true;
    close_at_ = Time::max();
  }

  [[nodiscard]] bool reads_client() const {
    return !client_.ended() && wire_->connection()->output.size() < kTunnelBytes;
  }

  void pass_on_ends(PeerConnection& connection) {
    if (client_.broken()) connection.input.clear();
    const bool client_done = (client_.ended() || client_.broken()) && connection.output.empty();
    const bool leader_done = connection.ended && connection.input.empty();
    if (client_done && !std::exchange(told_leader_, true)) wire_->stream().end_output();
    if (leader_done && !std::exchange(told_client_, true)) client_.end_output();
    if (connection.ended) {
      const auto timeout = client_done && leader_done ? Milliseconds{} : kClientTimeout;
      close_at_ = std::min(close_at_, std::chrono::steady_clock::now() + timeout);
    }
    const bool writes =
        !connection.input.empty() || (client_.read_wants_write() && !client_.broken());
    client_watch_.want(client_.fd(), (reads_client() ? EPOLLIN : 0U) | (writes ? EPOLLOUT : 0U));
  }

  Tunnels& owner_;
  net::Stream client_;
  net::Peer peer_;
  std::optional<Wire> wire_;
  std::optional<LeaderAddress> leader_;
  Watch client_watch_;
  Watch wire_watch_;
  net::ReadCoalescing coalescing_;
  Time dial_at_;
  Time close_at_ = std::chrono::steady_clock::now() + kClientTimeout;
  bool introduced_ = false;
  bool adopted_ = false;
  bool told_leader_ = false;
  bool told_client_ = false;
};

Tunnels::Tunnels(server::Server& server, const PeerSecurity& security)
    : server_(server), security_(security) {}

Tunnels::~Tunnels() = default;

void Tunnels::admit(net::Stream client, net::Peer peer) {
  const Time now = std::chrono::steady_clock::now();
  // When no election is in sight, a client is better off trying another node.
  if (!leader_ && now - leader_seen_at_ > 2 * kClientTimeout) return;
  tunnels_.emplace_back(*this, std::move(client), std::move(peer));
  tend_at_ = now;
}

void Tunnels::adopt(std::unique_ptr<Wire>& wire) {
  PeerConnection& connection = *wire->connection();
  Frame frame = Frame::take(connection.input).value();
  net::Peer peer{read_address(frame), read_address(frame), frame.value<std::uint8_t>() != 0,
                 frame.value<std::uint8_t>() != 0};
  if (!frame.rest().empty()) peer.certified_name = frame.text();
  (void)FrameWriter(connection.output, Kind::adopted);
  wire->send();
  if (connection.output.empty()) server_.adopt(std::move(wire->stream()), std::move(peer));
  wire.reset();
}

void Tunnels::tend(const std::optional<LeaderAddress>& leader, bool serving, Time now) {
  if (leader) leader_seen_at_ = now;
  if (leader == leader_ && now < tend_at_) return;
  leader_ = leader;
  tend_at_ = now + kStepEvery / 2;
  tunnels_.remove_if([&](Tunnel& tunnel) { return !tunnel.tend(serving, now); });
}

}  // namespace waybill::cluster
