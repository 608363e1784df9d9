#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "library/client/transport.h"
#include "waybill/connection.h"
#include "wire/amqp091/frame.h"
#include "wire/amqp091/method_codec.h"
#include "wire/amqp091/url.h"

namespace waybill::client {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
inline constexpr Time kNever = Time::max();

/// `now + wait`, for any wait that a user may give, such as `milliseconds::max()`.
[[nodiscard]] inline Time after(Time now, std::chrono::milliseconds wait) {
  return now + std::min<std::chrono::milliseconds>(wait, std::chrono::years{100});
}

/// One broker, with the options that its URL may override.
struct Address {
  amqp::Url url;
  std::chrono::seconds heartbeat{};
  std::chrono::milliseconds connect_timeout{};
  std::shared_ptr<ssl_ctx_st> tls;
  std::function<int()> open_socket;
};

/// Throws `std::invalid_argument`.
[[nodiscard]] std::vector<Address> parse_addresses(std::string_view urls,
                                                   const ConnectionOptions& options);

/// Throws `Error` if the broker sent something malformed.
template <typename T>
[[nodiscard]] T expect(amqp::Result<T> decoded) {
  if (!decoded) [[unlikely]] {
    throw Error("the broker broke the protocol: " + decoded.error().text);
  }
  return *decoded;
}

/// One logged-in AMQP connection, from its handshake to its loss. Any failure throws `Error`.
class FrameSocket {
 public:
  /// Waits for `poll` events on a descriptor until a deadline. False if none came.
  using WaitUntil = std::function<bool(int fd, short events, Time deadline)>;

  /// Logs in at the first address of the URL's host that lets it. One that accepts the connection
  /// and then fails or stays silent is passed over, unless a broker there refuses the login.
  [[nodiscard]] static FrameSocket open(const Address& address, std::string_view client_name,
                                        const WaitUntil& wait_until);

  [[nodiscard]] int fd() const { return transport_.fd(); }
  [[nodiscard]] bool has_extensions() const { return extensions_; }
  /// Groups and pace came with failure notes, and have no capability of their own.
  [[nodiscard]] bool has_failure_notes() const { return failure_notes_; }
  [[nodiscard]] std::size_t frame_max() const { return frame_max_; }
  /// The most bytes that a message's headers and properties may take.
  [[nodiscard]] std::size_t properties_max() const {
    return frame_max_ - amqp::kFrameOverhead - amqp::kContentHeaderPrefixSize;
  }
  [[nodiscard]] std::size_t channel_max() const { return channel_max_; }

  /// Frames written here leave with the next `flush`.
  [[nodiscard]] Buffer& out() { return out_; }
  /// Sends what the socket will take.
  void flush();

  /// Reads what has arrived, which invalidates earlier frames.
  void receive();
  [[nodiscard]] std::optional<amqp::Frame> next_frame();

  /// Sends a heartbeat if one is due, notices a silent broker, and says when to call again.
  Time keep_alive(Time now);

 private:
  FrameSocket(Descriptor socket, const Address& address, std::string_view client_name,
              const AwaitReady& await);

  template <typename Method>
  Method await_method(const AwaitReady& await);
  void log_in(const amqp::Url& url, std::string_view client_name, const AwaitReady& await);

  Transport transport_;
  Buffer in_;
  Buffer out_;
  bool extensions_ = false;
  bool failure_notes_ = false;
  std::uint32_t frame_max_ = 0;
  std::uint16_t channel_max_ = 0;
  std::chrono::milliseconds heartbeat_;
  Time last_heard_ = Clock::now();
  Time last_beat_ = last_heard_;
};

}  // namespace waybill::client
