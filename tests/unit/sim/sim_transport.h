#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>

#include "protocol/transport.h"

namespace waybill::sim {

/// A client's socket, in memory. Call `poll` before each turn, as the server calls epoll.
class SimTransport : public protocol::Transport {
 public:
  Buffer to_broker;
  Buffer from_broker;
  /// The broker can send no more while `from_broker` holds this much.
  std::size_t unread_bytes_max = std::numeric_limits<std::size_t>::max();

  /// Starts a new connection, with what `Engine::connect` has returned.
  void attach(protocol::TransportListener& listener) { listener_ = &listener; }
  /// For an engine that has been destroyed.
  void detach() { listener_ = nullptr; }

  void poll() {
    if (listener_ == nullptr) return;
    if (reads_ && (!to_broker.empty() || ending_)) listener_->on_readable();
    if (writes_ && from_broker.size() < unread_bytes_max) listener_->on_writable();
  }
  /// Whether `poll` would tell the broker anything.
  [[nodiscard]] bool has_news() const {
    return listener_ != nullptr && ((reads_ && (!to_broker.empty() || ending_)) ||
                                    (writes_ && from_broker.size() < unread_bytes_max));
  }

  /// The client sends nothing after what is in `to_broker`.
  void end_input() { ending_ = true; }
  /// The client is gone, with all that the broker has not read.
  void hang_up() {
    if (listener_ != nullptr) listener_->on_hang_up();
  }
  [[nodiscard]] bool is_closed() const { return listener_ == nullptr; }
  [[nodiscard]] bool has_output_ended() const { return output_ended_; }

  std::size_t receive(Buffer& into, std::size_t limit) override {
    const auto bytes = to_broker.view().substr(0, limit);
    into.append(bytes);
    to_broker.consume(bytes.size());
    ended_ = ending_ && to_broker.empty();
    return bytes.size();
  }
  void send(Buffer& from) override {
    const std::string_view all = from.view();
    from.consume(send_pieces({&all, 1}));
  }
  std::size_t send_pieces(std::span<const std::string_view> pieces) override {
    const std::size_t before = from_broker.size();
    for (const std::string_view piece : pieces) {
      from_broker.append(
          piece.substr(0, unread_bytes_max - std::min(unread_bytes_max, from_broker.size())));
    }
    return from_broker.size() - before;
  }
  [[nodiscard]] Status status() const override { return {.ended = ended_}; }
  void watch(bool input, bool output) override {
    reads_ = input;
    writes_ = output;
  }
  void end_output() override { output_ended_ = true; }
  void close() override { listener_ = nullptr; }

 private:
  protocol::TransportListener* listener_ = nullptr;
  bool reads_ = true;
  bool writes_ = false;
  bool ending_ = false;
  bool ended_ = false;
  bool output_ended_ = false;
};

}  // namespace waybill::sim
