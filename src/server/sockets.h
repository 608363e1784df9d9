#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <span>
#include <vector>

#include "net/event_loop.h"
#include "net/io_threads.h"
#include "net/socket.h"
#include "server/connections.h"

namespace waybill::server {

/// Moves bytes between clients' sockets and their connections.
class Sockets {
 public:
  /// With no `io_threads`, the calling thread reads and writes the sockets itself.
  Sockets(net::EventLoop& loop, Connections& connections, std::size_t io_threads);
  Sockets(const Sockets&) = delete;
  Sockets& operator=(const Sockets&) = delete;
  ~Sockets();

  void add(net::Stream stream, net::Peer peer);

  /// Reads from the sockets that the loop has reported ready, and feeds their connections.
  /// `read_clocks` is called after each read, so that nothing seems to have come before it was
  /// sent.
  void receive(const std::function<void()>& read_clocks, std::chrono::nanoseconds sync_time);

  /// Sends what connections have written.
  void send_only();

  /// Sends what connections have written, and closes those that are over.
  void flush();

  [[nodiscard]] std::size_t size() const { return clients_.size(); }

 private:
  struct Client final : Transport, net::EventLoop::Watcher {
    explicit Client(Sockets& owner) : owner(owner) {}

    void send(Buffer& output) override { socket->send(output); }
    void on_ready(std::uint32_t events) override;

    Sockets& owner;
    std::unique_ptr<net::Socket> socket;
    Connection* connection = nullptr;
    std::list<Client>::iterator place;
    std::uint32_t watched = EPOLLIN;
    std::size_t read_bytes_max = SIZE_MAX;
    bool hung_up = false;
    bool input_ended = false;
    bool output_ended = false;
  };

  std::size_t read(Client& client, std::size_t limit, const std::function<void()>& read_clocks);
  void pace(Client& client, std::size_t bytes_read, std::chrono::nanoseconds sync_time) const;
  void flush(Client& client);

  net::EventLoop& loop_;
  Connections& connections_;
  std::unique_ptr<net::IoThreads> io_threads_;
  std::list<Client> clients_;
  std::vector<Client*> readable_;
  std::vector<Connection*> changed_;
  Buffer input_;  ///< Lent to each connection in turn.
};

}  // namespace waybill::server
