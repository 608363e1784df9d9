#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include "net/stream.h"

namespace waybill::net {

/// Both ends of a TCP connection. The client's calls block.
struct Loopback {
  /// The client's receive buffer does not grow, like Java's.
  Loopback() : client(::socket(AF_INET, SOCK_STREAM, 0), "socket"), server(accept(client.get())) {}

  Descriptor client;
  Stream server;

 private:
  static Stream accept(int client) {
    const int on = 1;
    const int buffer_bytes = 65536;
    ::setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    ::setsockopt(client, SOL_SOCKET, SO_RCVBUF, &buffer_bytes, sizeof buffer_bytes);
    Listener listener({"127.0.0.1", 0});
    listener.listen();
    const sockaddr_in address{AF_INET, htons(listener.address().port), {htonl(INADDR_LOOPBACK)}};
    if (::connect(client, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      throw_errno("connect");
    }
    pollfd waiting{.fd = listener.fd(), .events = POLLIN};
    ::poll(&waiting, 1, -1);
    return {std::move(listener.accept().value().socket), nullptr};
  }
};

}  // namespace waybill::net
