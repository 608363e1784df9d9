#include "server/sockets.h"

#include <algorithm>
#include <utility>

namespace waybill::server {
namespace {

/// A turn reads about this much, shared among the sockets that are ready, so that it stays short.
constexpr std::size_t kTurnBytes = 1U << 20U;
constexpr std::size_t kReadBytesMin = 8U << 10U;
constexpr std::size_t kReadBytesMax = 256U << 10U;

}  // namespace

Sockets::Sockets(net::EventLoop& loop, Connections& connections, std::size_t io_threads)
    : loop_(loop),
      connections_(connections),
      io_threads_(io_threads > 0 ? std::make_unique<net::IoThreads>(loop, io_threads) : nullptr) {}

Sockets::~Sockets() = default;

void Sockets::add(net::Stream stream, net::Peer peer) {
  Client& client = clients_.emplace_front(*this);
  client.place = clients_.begin();
  client.connection = &connections_.open(client, std::move(peer));
  client.socket = io_threads_
                      ? io_threads_->adopt(std::move(stream), client)
                      : std::make_unique<net::DirectSocket>(std::move(stream), loop_, client);
}

void Sockets::Client::on_ready(std::uint32_t events) {
  const bool failed = (events & (EPOLLERR | EPOLLHUP)) != 0;
  const bool reads = (watched & EPOLLIN) != 0;
  // What a client sent before it went is still read, unless reading has been stopped.
  hung_up |= failed && !reads;
  if (reads && ((events & EPOLLIN) != 0 || failed || socket->status().read_wants_write)) {
    owner.readable_.push_back(this);
  }
  if (hung_up || (events & EPOLLOUT) != 0) (void)connection->out();
}

void Sockets::receive(const std::function<void()>& read_clocks,
                      std::chrono::nanoseconds sync_time) {
  if (io_threads_) io_threads_->hand_out();
  if (readable_.empty()) return;
  const auto limit = std::clamp(kTurnBytes / readable_.size(), kReadBytesMin, kReadBytesMax);
  const store::Store& store = connections_.broker().store();
  for (Client* client : readable_) {
    const auto promised = store.sync_requested();
    const auto bytes = read(*client, std::min(limit, client->read_bytes_max), read_clocks);
    client->read_bytes_max = SIZE_MAX;
    if (store.sync_requested() != promised) pace(*client, bytes, sync_time);
  }
  readable_.clear();
}

/// A window of publishes that is read whole has the core, the disk and the client take turns. In
/// pieces that take as long as a sync, all three work at once.
void Sockets::pace(Client& client, std::size_t bytes_read,
                   std::chrono::nanoseconds sync_time) const {
  const auto took = std::chrono::steady_clock::now() - connections_.now();
  const auto bytes = static_cast<std::int64_t>(bytes_read) * sync_time.count() / (took.count() + 1);
  client.read_bytes_max = std::max(static_cast<std::size_t>(bytes), kReadBytesMin);
}

std::size_t Sockets::read(Client& client, std::size_t limit,
                          const std::function<void()>& read_clocks) {
  Connection& connection = *client.connection;
  input_.clear();
  input_.append(connection.input.view());
  const auto received = client.socket->receive(input_, std::max(limit, connection.input.size()));
  if (received > 0) {
    read_clocks();
    connection.input.swap(input_);
    connection.on_input(received);
    connection.input.swap(input_);
    connection.input.clear();
    connection.input.append(input_.view());
    if (connection.input.empty()) connection.input.shrink_to_fit();
  }
  if (client.socket->status().ended && !std::exchange(client.input_ended, true)) {
    connection.on_end_of_input();
  }
  if (client.socket->status().read_wants_write) (void)connection.out();
  return received;
}

void Sockets::send_only() {
  for (Connection* connection : connections_.changed()) connection->send();
}

void Sockets::flush() {
  connections_.take_changed(changed_);
  for (Connection* connection : changed_) flush(static_cast<Client&>(connection->transport()));
}

void Sockets::flush(Client& client) {
  Connection& connection = *client.connection;
  const bool unsent = connection.flush() && !client.socket->status().broken;
  const bool finished = connection.state() == Connection::State::finished;
  if (connection.expired() || client.hung_up || (finished && !unsent && client.input_ended)) {
    connections_.remove(connection);
    clients_.erase(client.place);
    return;
  }
  // The socket stays open until the client closes too, or a reset could wipe out the last frames.
  if (finished && !unsent && !std::exchange(client.output_ended, true)) client.socket->end_output();
  const std::uint32_t wanted = (connection.wants_input() ? EPOLLIN : 0U) |
                               (unsent || client.socket->status().read_wants_write ? EPOLLOUT : 0U);
  if (std::exchange(client.watched, wanted) != wanted) {
    client.socket->watch(wanted);
  }
}

}  // namespace waybill::server
