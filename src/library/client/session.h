#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "library/client/channel.h"
#include "library/client/frame_socket.h"
#include "waybill/connection.h"

namespace waybill::client {

class Topology;

/// How long a blocking call waits for a broker.
inline constexpr std::chrono::seconds kAnswerTimeout{30};

/// The connection's thread: it keeps a socket open, and gives every channel its frames and its
/// turns.
class Session {
 public:
  /// Blocks and throws as `Connection`'s constructor does.
  Session(std::string_view urls, ConnectionOptions options);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // These are safe on any thread.

  /// Runs `task` on the connection's thread, in order, whether a broker is connected or not.
  void post(std::function<void()> task);
  /// Gives every channel another turn.
  void wake();
  /// The session keeps the channel until it has finished.
  void attach(std::shared_ptr<Channel> channel);
  void log(std::string_view line) const;
  [[nodiscard]] bool on_own_thread() const;
  /// Throws `std::logic_error` on the connection's thread.
  void require_may_block() const;
  [[nodiscard]] bool connected() const { return connected_; }
  [[nodiscard]] bool has_extensions() const { return extensions_; }
  [[nodiscard]] const ConnectionOptions& options() const { return options_; }
  [[nodiscard]] Topology& topology() { return *topology_; }

  // These are for the connection's thread.

  /// Null during an outage.
  [[nodiscard]] FrameSocket* socket() { return socket_ ? &*socket_ : nullptr; }
  [[nodiscard]] bool has_failure_notes() const { return socket_ && socket_->has_failure_notes(); }
  /// Whether the broker wants more publishes in this turn.
  [[nodiscard]] bool accepts_publishes() const { return has_room_ && !blocked_; }
  /// Whether a nack may only mean that a RabbitMQ queue has not yet replaced a lost leader.
  [[nodiscard]] bool may_be_electing() const { return !extensions_ && Clock::now() < settled_at_; }
  /// Why the broker may not have answered, for a person.
  [[nodiscard]] std::string trouble() const;

 private:
  void run();
  /// Tries each address once, and throws if none accepts.
  void connect();
  void reconnect();
  /// Returns once the socket is lost or closed.
  Closure serve();
  std::optional<Closure> dispatch_frames();
  std::optional<Closure> on_connection_method(std::string_view payload);
  Time take_turns();
  /// Waits for events on `fd`, a wake-up or the deadline, and returns the events.
  short poll_once(int fd, short events, Time deadline);
  /// Keeps the channels' timers running while there is no socket. False at the deadline.
  bool idle_until(int fd, short events, Time deadline);

  const ConnectionOptions options_;
  const std::vector<Address> addresses_;
  const Descriptor wake_fd_;
  const std::shared_ptr<Topology> topology_;

  std::mutex mutex_;
  std::vector<std::function<void()>> tasks_;
  std::atomic<bool> woken_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> connected_ = false;
  std::atomic<bool> extensions_ = false;

  std::size_t address_index_ = 0;
  std::optional<FrameSocket> socket_;
  /// Channel N is at N - 1; a free number is null.
  std::vector<std::shared_ptr<Channel>> channels_;
  bool has_room_ = true;
  std::optional<std::string> blocked_;
  std::string outage_;
  Time settled_at_{};

  std::promise<void> first_login_;
  std::thread thread_;
};

}  // namespace waybill::client
