#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "base/buffer.h"

namespace waybill::protocol {

/// Carries a connection's bytes: a socket, or memory in a test. No call waits, or calls back.
///
/// Its owner tells the connection's `TransportListener` when something that is watched for is
/// possible, and again after each call that leaves it so.
class Transport {
 public:
  struct Status {
    bool ended = false;   ///< All that the client will send has been received.
    bool broken = false;  ///< Nothing more can be sent.
  };

  virtual ~Transport() = default;

  /// Appends about `limit` bytes at most, and returns how many.
  virtual std::size_t receive(Buffer& into, std::size_t limit) = 0;
  /// Says that a slice of work on what was received is over.
  virtual void on_handled() {}
  /// Consumes as much as it can take now.
  virtual void send(Buffer& from) = 0;
  /// The same without a copy, if it can do that. Returns how many bytes it took.
  virtual std::size_t send_pieces(std::span<const std::string_view> pieces) = 0;
  [[nodiscard]] virtual Status status() const = 0;
  /// See `net::Peer::certified_name`. It is known once any bytes have been received.
  [[nodiscard]] virtual std::optional<std::string> certified_name() const { return std::nullopt; }

  /// At first it watches for input only.
  virtual void watch(bool input, bool output) = 0;
  /// Tells the client that no more will be sent.
  virtual void end_output() = 0;
  /// The last call. Neither side may use the other afterwards.
  virtual void close() = 0;
};

/// These only take note. The work is done in the next turn.
class TransportListener {
 public:
  virtual ~TransportListener() = default;

  virtual void on_readable() = 0;
  virtual void on_writable() = 0;
  /// The client has gone, and what it may have sent cannot be read.
  virtual void on_hang_up() = 0;
};

}  // namespace waybill::protocol
