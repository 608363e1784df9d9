#include "links/ends/client_socket.h"

#include "wire/amqp091/frame.h"

namespace waybill::links {
namespace {

constexpr std::size_t kClientReadBytes = 64U << 10U;
/// A link that has moved nothing for so long gives its buffers back.
constexpr std::chrono::milliseconds kIdleAfter{100};

}  // namespace

ClientSocket::ClientSocket(const Environment& environment, const Address& address,
                           std::function<void()> wake)
    : environment_(environment),
      meter_(environment.sessions.broker().meter()),
      wake_(std::move(wake)),
      descriptor_(environment.sessions.ledger().try_charge(Account::sockets, 1)),
      share_(environment.sessions.ledger().try_charge(Account::link_sockets, 1)),
      memory_(environment.sessions.ledger().charge(Account::links, 0)) {
  if (descriptor_ && share_) {
    dial_ = environment.dials.start(address, wake_);
  } else {
    failure_ = descriptor_ ? "links have used their half of the limit of open files"
                           : "the limit of open files is reached";
  }
}

void ClientSocket::on_ready(std::uint32_t events) {
  has_hung_up_ |= (events & (EPOLLERR | EPOLLHUP)) != 0;
  is_readable_ |= (events & EPOLLIN) != 0 || has_hung_up_ || stream_->read_wants_write();
  wake_();
}

void ClientSocket::adopt_dial() {
  Parsed<net::Stream> outcome = std::move(*std::exchange(dial_, nullptr)->outcome);
  if (!outcome) {
    failure_ = "cannot connect: " + outcome.error();
    return;
  }
  stream_.emplace(std::move(*outcome));
  environment_.loop.watch(stream_->fd(), watched_, *this);
}

bool ClientSocket::read() {
  if (dial_ && dial_->outcome) adopt_dial();
  if (!is_readable_ || !failure_.empty()) return false;
  const std::size_t received = stream_->receive(input_, kClientReadBytes);
  meter_.add(cost::kSystemCall + cost::bytes(received * (stream_->is_encrypted() ? 3 : 1)));
  is_readable_ = received >= kClientReadBytes;
  if (received > 0) heard_at_ = environment_.sessions.now();
  if (stream_->ended()) failure_ = "the connection was lost";
  return received > 0;
}

void ClientSocket::start_heartbeats(std::chrono::seconds interval) {
  heartbeat_ = interval;
  heard_at_ = sent_at_ = environment_.sessions.now();
}

void ClientSocket::check_heartbeats(bool reads) {
  if (heartbeat_.count() == 0) return;
  const session::SteadyTime now = environment_.sessions.now();
  if (!reads || is_readable_) heard_at_ = now;
  if (now - heard_at_ > 2 * heartbeat_) failure_ = "missed heartbeats";
  if (now - sent_at_ >= heartbeat_ / 2) {
    if (output_.empty()) amqp::write_heartbeat(output_);
    sent_at_ = now;
  }
  environment_.sessions.call_by(next_beat_, sent_at_ + (heartbeat_ / 2));
}

void ClientSocket::flush(bool reads) {
  if (!stream_) return;
  check_heartbeats(reads);
  const session::SteadyTime now = environment_.sessions.now();
  if (const std::size_t before = output_.size(); before > 0) {
    stream_->send(output_);
    const std::size_t sent = before - output_.size();
    meter_.add(cost::kSystemCall + cost::bytes(sent * (stream_->is_encrypted() ? 3 : 1)));
    sent_at_ = now;
  }
  // While it reads, the other broker's last words may still tell why.
  if ((has_hung_up_ || stream_->broken()) && !reads) failure_ = "the connection was lost";
  if (!failure_.empty()) return wake_();

  if (input_.empty() && output_.empty() && input_.capacity() + output_.capacity() > 0) {
    if (now - std::max(heard_at_, sent_at_) >= kIdleAfter) {
      input_.shrink_to_fit();
      output_.shrink_to_fit();
    } else {
      environment_.sessions.call_by(next_beat_, now + kIdleAfter);
    }
  }
  memory_.resize(input_.capacity() + output_.capacity());
  const bool writes = !output_.empty() || stream_->read_wants_write();
  const std::uint32_t wanted = (reads ? EPOLLIN : 0U) | (writes ? EPOLLOUT : 0U);
  if (std::exchange(watched_, wanted) != wanted) {
    environment_.loop.rewatch(stream_->fd(), wanted, *this);
  }
}

}  // namespace waybill::links
