#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "base/buffer.h"
#include "base/descriptor.h"
#include "base/host_port.h"
#include "net/peer.h"
#include "net/tls/server_context.h"

namespace waybill::net {

/// A socket that never blocks, with or without TLS. One thread at a time may use it.
class Stream {
 public:
  /// With a session, the TLS handshake happens within the first reads.
  Stream(Descriptor socket, tls::Session session);

  [[nodiscard]] int fd() const { return socket_.get(); }

  /// Appends about `limit` bytes at most, and returns how many.
  std::size_t receive(Buffer& into, std::size_t limit);

  /// Consumes what the socket takes.
  void send(Buffer& from);

  /// Sends from the caller's memory, and returns how many bytes the socket took. That may be none,
  /// as with TLS.
  std::size_t send_pieces(std::span<const std::string_view> pieces);

  [[nodiscard]] std::uint64_t bytes_sent() const { return bytes_sent_; }

  /// Tells the peer that no more will be sent.
  void end_output();

  /// The peer has sent all that it will.
  [[nodiscard]] bool ended() const { return ended_; }
  [[nodiscard]] bool broken() const { return broken_; }

  /// TLS has to write before it can read on.
  [[nodiscard]] bool read_wants_write() const { return read_wants_write_; }
  [[nodiscard]] bool is_encrypted() const { return tls_ != nullptr; }
  [[nodiscard]] bool in_handshake() const;

  /// Whether the handshake is not over, and may yet give a `certified_name`.
  [[nodiscard]] bool awaits_name() const;
  /// Goes on with the handshake, and reads nothing behind it.
  void shake_hands();
  /// See `Peer::certified_name`.
  [[nodiscard]] std::optional<std::string> certified_name() const;

 private:
  std::size_t receive_tls(char* into, std::size_t limit);
  /// These return whether the socket may take more.
  [[nodiscard]] bool send_tls(Buffer& from);
  [[nodiscard]] bool send_plain(Buffer& from);
  [[nodiscard]] bool needs_small_segments();
  void on_tls_failure(int result);

  Descriptor socket_;
  tls::Session tls_;
  std::uint64_t bytes_sent_ = 0;
  std::size_t segment_bytes_ = 0;  ///< Writes are joined into one while the window is closed.
  bool has_wide_window_ = false;
  bool has_decrypted_ = false;
  bool ended_ = false;
  bool broken_ = false;
  bool read_wants_write_ = false;
};

/// A TCP port. Every failure but that of `accept` throws, naming the address.
class Listener {
 public:
  struct Accepted {
    Descriptor socket;
    Peer peer;
  };

  /// Takes the port, but refuses clients until `listen`.
  explicit Listener(const HostPort& address);

  void listen();

  /// Empty if there is no client, or no descriptor for one: `errno` tells which.
  [[nodiscard]] std::optional<Accepted> accept();

  [[nodiscard]] int fd() const { return socket_.get(); }

  /// With the port that the system chose for port 0.
  [[nodiscard]] HostPort address() const;

 private:
  Descriptor socket_;
};

}  // namespace waybill::net
