#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>

#include "net/event_loop.h"
#include "net/io_threads.h"
#include "server/engine.h"

namespace waybill::server {

/// Clients' sockets, as the transports of an engine's connections. The engine must not take
/// another turn once this is destroyed.
class Sockets {
 public:
  struct Hooks {
    /// It has to set the engine's clocks, so that nothing seems to have come before it was sent.
    std::function<void(std::size_t bytes)> on_read;
    std::function<std::chrono::nanoseconds()> sync_time;
  };

  /// With no `io_threads`, the calling thread reads and writes the sockets itself.
  Sockets(net::EventLoop& loop, Engine& engine, std::size_t io_threads, Hooks hooks);
  Sockets(const Sockets&) = delete;
  Sockets& operator=(const Sockets&) = delete;
  ~Sockets();

  void add(net::Stream stream, net::Peer peer);
  /// Tells the connections what the I/O threads have for them.
  void hand_out();
  /// Before that, brings in input that would have waited for a tick or for an I/O thread.
  void catch_up();

 private:
  class Client;

  net::EventLoop& loop_;
  Engine& engine_;
  Hooks hooks_;
  std::unique_ptr<net::IoThreads> io_threads_;
  std::list<Client> clients_;
};

}  // namespace waybill::server
