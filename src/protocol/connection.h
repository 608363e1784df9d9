#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "protocol/channels.h"
#include "protocol/entrance.h"
#include "protocol/input.h"
#include "protocol/output.h"
#include "protocol/watchdog.h"
#include "session/session.h"

namespace waybill::protocol {

class Connections;

/// One client. As a task, it reads for its `Conversation`, and in the end gives back what its
/// channels hold.
class Connection final : public TransportListener, private broker::Task {
 public:
  enum class State : std::uint8_t {
    opening,
    running,
    draining,  ///< The client has closed. Its channels finish what they had put off.
    closing,   ///< The broker has told it why it is closed.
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

  /// Closes it as for an operator. That spends no attempt.
  void force_close(std::string_view reason);
  /// Closes it at once and in one go. That spends no attempt, and deletes no auto-delete queue.
  void shut_down(std::string_view reason);

  // For its parts.

  [[nodiscard]] ClientInfo& info() { return info_; }
  [[nodiscard]] Entrance& entrance() { return entrance_; }
  [[nodiscard]] Watchdog& watchdog() { return watchdog_; }
  /// Requires that the client has sent its header.
  [[nodiscard]] Conversation& conversation() { return *conversation_; }
  /// Has it look at what has changed.
  void wake() { sessions_.broker().scheduler().wake(*this); }
  void open(broker::Vhost& vhost, access::Identity identity,
            session::Quotas::ConnectionPlaces places);
  /// Tells the client that it is blocked, and later that it no longer is.
  [[gnu::noinline]] void note_blocked();
  /// Whether it is the broker that keeps its input waiting.
  [[nodiscard]] bool is_held_up() const;

  /// The client has asked to close it.
  void start_draining();
  /// The broker closes it, and gives its deliveries back as `how` says. False if it is too late to
  /// tell the client why, which otherwise has to follow.
  [[nodiscard]] bool start_closing(broker::Return how);
  /// Logs that it is about to be closed for a fault of the client's.
  void log_fault(std::string_view reason) const;
  void fail_for(Closure closure, std::string_view reason);
  /// Ends it once the output is sent.
  void finish();
  /// Ends it with or without that.
  void drop();

 private:
  [[nodiscard]] Progress run() override;
  [[nodiscard]] Progress take_input();
  /// False if it has stopped before the last whole frame.
  [[nodiscard]] bool handle_frames();
  void close_for(Closure closure, std::string_view reason, broker::Return how);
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
  Entrance entrance_;
  std::optional<session::Session> session_;
  session::Quotas::ConnectionPlaces places_;
  std::unique_ptr<Conversation> conversation_;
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

}  // namespace waybill::protocol
