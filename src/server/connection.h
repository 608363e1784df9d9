#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "access/users.h"
#include "base/buffer.h"
#include "base/host_port.h"
#include "broker/vhost.h"
#include "net/peer.h"
#include "server/client_changes.h"
#include "server/limits.h"
#include "wire/amqp091/methods.h"

namespace waybill::server {

class Channel;
class Connections;

using amqp::fail;
using amqp::ReplyCode;
using amqp::Result;

inline constexpr auto kStallTimeout = std::chrono::seconds(5);

/// Carries a connection's bytes.
class Transport {
 public:
  virtual ~Transport() = default;

  /// Takes as much of `output` as it can without waiting. Must not call the connection.
  virtual void send(Buffer& output) = 0;
};

/// One client: the handshake, the splitting of frames, its channels, and flow control.
class Connection {
 public:
  using Channels = boost::unordered_flat_map<std::uint16_t, std::unique_ptr<Channel>>;

  enum class State : std::uint8_t {
    greeting,
    starting,
    authenticating,
    tuning,
    opening,
    running,
    draining,  ///< The client has closed. Its channels finish what they had put off.
    closing,   ///< The broker has sent connection.close.
    finished,  ///< Only the output is left to send.
  };

  /// What the handshake settled, and the traffic since.
  struct Info {
    std::string user;
    std::string mechanism;
    std::string client_properties;  ///< A field table.
    std::uint32_t frame_max = 0;
    std::uint16_t channel_max = 0;
    std::chrono::seconds heartbeat{};
    WallTime connected_at;
    std::uint64_t bytes_received = 0;
    std::uint64_t bytes_sent = 0;
  };

  Connection(Connections& registry, std::uint64_t id, Transport& transport, net::Peer peer);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] bool blocked() const { return blocked_; }
  [[nodiscard]] const net::Peer& peer() const { return peer_; }
  [[nodiscard]] const Info& info() const { return info_; }
  [[nodiscard]] const Channels& channels() const { return channels_; }
  [[nodiscard]] Transport& transport() const { return transport_; }

  /// Null unless it is open.
  [[nodiscard]] broker::Vhost* vhost() const { return vhost_; }

  /// "127.0.0.1:50000 -> 127.0.0.1:5672"
  [[nodiscard]] std::string name() const;

  /// Closes it with 320, as for an operator. That spends no attempt.
  void force_close(std::string_view reason);

  // For the transport's owner.

  /// What has arrived and is not handled yet. Add to it, then call `on_input`.
  Buffer input;
  void on_input(std::size_t new_bytes);
  void on_end_of_input();
  [[nodiscard]] bool wants_input() const;

  /// Offers the output to the transport. Call it when the connection has changed, and when the
  /// transport has room again. Returns whether some is left.
  bool flush();

  /// Only the first half of that: the connection still counts as changed.
  void send();

  /// Whether the transport should be closed now, with or without output left.
  [[nodiscard]] bool expired() const { return expired_; }

  // For the registry.

  void resume();
  void on_deadline();

  /// Ends what its user may no longer do: the connection itself, or some of its consumers.
  void check_rights();
  void check_timeouts_again();

  /// Closes it if it holds memory that others wait for, and has stopped moving.
  void check_progress(bool low_on_memory);
  void set_blocked(bool blocked);
  void shut_down(std::string_view reason);
  void abandon();

  // For its channels.

  [[nodiscard]] Connections& registry() const { return registry_; }
  [[nodiscard]] ClientChanges& changes() { return changes_; }

  [[nodiscard]] Buffer& out() {
    if (!changed_) begin_output();
    return output_;
  }

  /// Whether a delivery may be written. If not, `channel` is told when that changes.
  [[nodiscard]] bool has_room(Channel& channel) {
    return output_.size() < high_water_ || make_room(channel);
  }
  void note_delivered() {
    delivered_bytes_ = output_.size();
    if (delivered_bytes_ > high_water_) count_output();
  }

  /// Sends a body after the output so far, reading it only as fast as the client does.
  void send_body(std::uint16_t channel, std::unique_ptr<store::BodyStream> body);
  [[nodiscard]] std::size_t output_bytes() const { return output_.size(); }

  /// Null if the user has been deleted.
  [[nodiscard]] const access::User* user();
  [[nodiscard]] Result<> authorize(access::Access access, broker::Kind kind, std::string_view name);
  [[nodiscard]] bool can(std::string_view capability) const;

  /// Whether basic.qos without `global` is meant for the whole channel.
  [[nodiscard]] bool qos_is_channel_wide() const;

  /// Has `Channel::resume` called each turn, for as long as it asks for that.
  void note_waiting(Channel& channel);
  void note_ended(std::uint16_t channel) { ended_channels_.push_back(channel); }

  /// Takes frames that came after their channel's close, and so belong to its successor.
  void hand_on(Buffer frames) { handed_on_ = std::move(frames); }
  void wake_by(SteadyTime deadline);
  void fail_with(const amqp::Error& error, amqp::MethodId method);

  /// Has an exclusive queue deleted with the connection.
  void own(const broker::Queue& queue);

  std::size_t backlog_bytes = 0;     ///< Frames that its channels have put off.
  std::uint64_t arriving_bytes = 0;  ///< Large messages that it has been admitted to send.
  std::size_t consumers = 0;

 private:
  /// A body on its way from the disk. It goes out before `output_`.
  struct Streaming {
    std::uint16_t channel = 0;
    std::unique_ptr<store::BodyStream> body;
    Buffer frames;
  };

  void read_frames(Buffer& from);
  [[nodiscard]] bool takes_frames() const;
  [[nodiscard]] Channel* find_channel(std::uint16_t number);
  void on_frame(const amqp::Frame& frame);
  void on_bad_frame(const amqp::Split& split);
  [[nodiscard]] Result<> on_own_frame(const amqp::Frame& frame);
  [[nodiscard]] Result<> open_channel(const amqp::Frame& frame);
  void sweep_channels();
  void begin_output();
  void transmit(Buffer& bytes);
  void send_streaming();
  void count_output();
  [[nodiscard]] bool make_room(Channel& channel);
  void enlist_waiting();
  void drain();
  void release(broker::Return how);
  void send_close(const amqp::Error& error, amqp::MethodId method, broker::Return how);
  void finish();
  void expire();
  [[nodiscard]] SteadyTime keep_heartbeat();

  // The handshake.
  void greet();
  [[nodiscard]] Result<> on_handshake(amqp::MethodId method, std::string_view payload);
  [[nodiscard]] Result<> on(const amqp::ConnectionStartOk& method);
  [[nodiscard]] Result<> on(const amqp::ConnectionTuneOk& method);
  [[nodiscard]] Result<> on(const amqp::ConnectionOpen& method);
  void on_login(bool password_fits, const access::PasswordHash& checked);

  Connections& registry_;
  std::uint64_t id_;
  Transport& transport_;
  net::Peer peer_;
  Info info_;
  ClientChanges changes_;
  State state_ = State::greeting;
  broker::Vhost* vhost_ = nullptr;
  const access::User* user_ = nullptr;
  const access::Grant* grant_ = nullptr;
  std::uint64_t users_version_ = 0;

  std::shared_ptr<bool> alive_ =
      std::make_shared<bool>();  ///< For a password check that outlasts it.

  std::set<broker::ObjectId> exclusive_queues_;
  std::size_t exclusive_queues_max_ = 16;  ///< When to forget those that are deleted.

  Channels channels_;
  Channel* last_channel_ = nullptr;
  std::vector<std::uint16_t> waiting_channels_;
  std::vector<std::uint16_t> channels_without_room_;
  std::vector<std::uint16_t> ended_channels_;

  Buffer handed_on_;
  Buffer output_;
  std::unique_ptr<Streaming> streaming_;
  std::size_t high_water_ = 0;       ///< Past this, deliveries wait until the client has read some.
  std::size_t counted_bytes_ = 0;    ///< Its part of the registry's `output_bytes`.
  std::size_t delivered_bytes_ = 0;  ///< How much of the output may be deliveries.
  bool changed_ = false;
  bool clogged_ = false;
  bool waiting_ = false;
  bool blocked_ = false;
  bool input_ended_ = false;
  bool closed_by_client_ = false;
  bool expired_ = false;
  store::Offset close_at_offset_{};

  SteadyTime deadline_ = SteadyTime::max();
  SteadyTime give_up_at_;  ///< On a handshake, or on a close.
  SteadyTime last_received_;
  SteadyTime last_sent_;
  SteadyTime last_progress_;  ///< When the transport last took any output.
};

/// The errors for a frame or a method that has no place where it came.
[[nodiscard]] tl::unexpected<amqp::Error> refuse_frame(const amqp::Frame& frame,
                                                       std::string_view expected);
[[nodiscard]] tl::unexpected<amqp::Error> refuse_method(amqp::MethodId method);

}  // namespace waybill::server
