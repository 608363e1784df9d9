#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "protocol/amqp091/channels.h"
#include "protocol/amqp091/handshake.h"
#include "protocol/amqp091/input.h"
#include "protocol/amqp091/output.h"
#include "protocol/amqp091/watchdog.h"
#include "session/session.h"

namespace waybill::protocol::amqp091 {

class Connections;

/// One client. As a task, it splits the input into frames for its channels, and in the end gives
/// back what they hold.
class Connection final : public TransportListener, private broker::Task {
 public:
  enum class State : std::uint8_t {
    opening,
    running,
    draining,  ///< The client has closed. Its channels finish what they had put off.
    closing,   ///< The broker has sent connection.close.
    finished,  ///< Only the output is left to send.
  };

  Connection(Connections& connections, std::uint64_t id, Transport& transport, net::Peer peer,
             session::Login login);
  ~Connection() override;

  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] bool blocked() const { return blocked_; }
  [[nodiscard]] const ClientInfo& info() const { return info_; }
  [[nodiscard]] const session::OctetCounts& octets() const { return octets_; }
  /// Of all the channels that it has had. Requires that it has been open.
  [[nodiscard]] session::MessageCounts::Reading message_counts() const;
  [[nodiscard]] Connections& connections() const { return connections_; }
  [[nodiscard]] session::Sessions& sessions() const { return sessions_; }
  /// These two require that it has been open.
  [[nodiscard]] const broker::Vhost& vhost() const { return session_->vhost(); }
  [[nodiscard]] session::Session& session() { return *session_; }
  [[nodiscard]] Channels& channels() { return channels_; }
  [[nodiscard]] const Channels& channels() const { return channels_; }
  [[nodiscard]] Output& output() { return output_; }

  void on_readable() override;
  void on_writable() override { output_.note_changed(); }
  void on_hang_up() override { drop(); }

  /// Closes it with 320, as for an operator. That spends no attempt.
  void force_close(std::string_view reason);
  /// Closes it at once and in one go. That spends no attempt, and deletes no auto-delete queue.
  void shut_down(std::string_view reason);

  // For its parts.

  template <typename Method>
  void send(const Method& method) {
    write_method(output_.frames(), 0, method);
  }
  /// Has it look at what has changed.
  void wake() { sessions_.broker().scheduler().wake(*this); }
  void open(broker::Vhost& vhost, access::Identity identity,
            session::Quotas::ConnectionPlaces places);
  /// See `Transport::certified_name`. Only while it is opening.
  [[nodiscard]] std::optional<std::string> certified_name() const;
  /// Tells the client that it is blocked, and later that it no longer is.
  [[gnu::noinline]] void note_blocked();
  /// Whether it is the broker that keeps its input waiting.
  [[nodiscard]] bool is_held_up() const;

  /// Sends connection.close, and gives its deliveries back as `how` says.
  void close_with(const amqp::Error& error, amqp::MethodId method, broker::Return how);
  /// The same for a fault of the client's, which is logged.
  void fail_with(const amqp::Error& error, amqp::MethodId method);
  /// Ends it once the output is sent.
  void finish();
  /// Ends it with or without that.
  void drop();

 private:
  [[nodiscard]] Progress run() override;
  [[nodiscard]] Progress take_input();
  /// False if it has stopped before the last whole frame.
  [[nodiscard]] bool handle_frames();
  [[gnu::noinline]] void on_other_frame(const amqp::Split& split);
  [[nodiscard]] Result<> on_own_method(amqp::MethodId method, std::string_view payload);
  [[nodiscard]] bool wants_input() const;
  [[nodiscard]] bool can_read() const;
  [[nodiscard]] Progress wind_down();
  void flush();

  Connections& connections_;
  session::Sessions& sessions_;
  std::uint64_t id_;
  Transport* transport_;  ///< Null once it is closed.
  ClientInfo info_;
  State state_ = State::opening;
  session::OctetCounts octets_{sessions_.broker().sampler()};
  Input input_;
  Output output_;
  Watchdog watchdog_{*this, input_};
  Handshake handshake_;
  std::optional<session::Session> session_;
  session::Quotas::ConnectionPlaces places_;
  Channels channels_{*this};
  session::ReliefWait unblocking_;

  broker::Return ending_ = broker::Return::lost;  ///< How its deliveries go back.
  std::optional<store::Offset> close_at_offset_;  ///< Known once all is given back.
  bool blocked_ = false;
  bool frames_left_ = false;
  bool lacks_frame_memory_ = false;
  bool winds_down_ = false;
  bool closed_by_client_ = false;
  bool input_ended_ = false;
  bool output_ended_ = false;
  bool dropped_ = false;
};

}  // namespace waybill::protocol::amqp091
