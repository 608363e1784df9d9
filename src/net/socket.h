#pragma once

#include <cstdint>
#include <memory>

#include "base/buffer.h"
#include "net/event_loop.h"
#include "net/read_coalescing.h"
#include "net/stream.h"

namespace waybill::net {

/// A client's socket as the core thread sees it, whichever thread does the reading and writing.
/// Its watcher is told, as by level-triggered epoll, of what it watches for: at first, input.
/// It may be told of input that is not there.
class Socket {
 public:
  struct Status {
    bool ended = false;  ///< All that the peer will send has been received.
    bool broken = false;
    bool read_wants_write = false;
    bool in_handshake = false;  ///< The next read may do the slow part of TLS on this thread.
  };

  virtual ~Socket() = default;

  /// These are as in `Stream`.
  virtual std::size_t receive(Buffer& into, std::size_t limit) = 0;
  virtual void send(Buffer& from) = 0;
  virtual std::size_t send_pieces(std::span<const std::string_view> /*pieces*/) { return 0; }
  virtual void end_output() = 0;

  virtual void watch(std::uint32_t events) = 0;
  [[nodiscard]] virtual Status status() const = 0;
  [[nodiscard]] virtual std::optional<std::string> certified_name() const = 0;
};

/// The core thread does the work itself, which is quickest where cores are few.
class DirectSocket final : public Socket {
 public:
  DirectSocket(Stream stream, EventLoop& loop, EventLoop::Watcher& watcher)
      : stream_(std::move(stream)),
        loop_(loop),
        watcher_(watcher),
        coalescing_(loop, stream_, watcher) {
    loop_.watch(stream_.fd(), EPOLLIN, watcher_);
  }

  std::size_t receive(Buffer& into, std::size_t limit) override {
    const std::size_t bytes = stream_.receive(into, limit);
    coalescing_.on_read(std::chrono::steady_clock::now(), bytes, bytes >= limit);
    return bytes;
  }
  void send(Buffer& from) override { stream_.send(from); }
  std::size_t send_pieces(std::span<const std::string_view> pieces) override {
    return stream_.send_pieces(pieces);
  }
  void end_output() override { stream_.end_output(); }
  void watch(std::uint32_t events) override { loop_.rewatch(stream_.fd(), events, watcher_); }
  [[nodiscard]] Status status() const override {
    return {stream_.ended(), stream_.broken(), stream_.read_wants_write(), stream_.in_handshake()};
  }
  [[nodiscard]] std::optional<std::string> certified_name() const override {
    return stream_.certified_name();
  }

 private:
  Stream stream_;
  EventLoop& loop_;
  EventLoop::Watcher& watcher_;
  ReadCoalescing coalescing_;
};

}  // namespace waybill::net
