#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "protocol/amqp091/connection.h"

namespace waybill::protocol::amqp091 {

class OpenChannel;

/// One channel number of a connection. Its frames are carried out strictly in order. When one has
/// to wait, for the disk or for room, the channel keeps those after it while other channels go on,
/// and later works them off as a task.
class Channel final : private broker::Task {
 public:
  /// What the frame in hand, or its reply, waits for.
  enum class Wait : std::uint8_t {
    none,
    slice,   ///< It has only stopped to let others run.
    turn,    ///< Something that may be different in any later turn.
    relief,  ///< The end of an alarm.
    commit,  ///< The frame is done, and its reply goes out when the store has committed it.
  };

  /// It is closed until it gets channel.open.
  Channel(Connection& connection, std::uint16_t number);
  ~Channel() override;

  [[nodiscard]] std::uint16_t number() const { return number_; }
  [[nodiscard]] Connection& connection() const { return connection_; }
  /// Null unless it is open.
  [[nodiscard]] const OpenChannel* opened() const {
    return state_ == State::open ? opened_.get() : nullptr;
  }

  // For its connection.

  /// Takes a frame. A publish may also take frames from `following`; returns how many bytes.
  [[nodiscard]] std::size_t receive(const amqp::Frame& frame, std::string_view following);
  /// Gives back all that it holds, and carries out nothing more.
  [[nodiscard]] Progress release(broker::Return how);
  /// Whether it is closed, and has nothing left to do.
  [[nodiscard]] bool is_over() const { return state_ == State::closed && !busy_; }

  // For its methods.

  template <typename Method>
  void send(const Method& method) {
    write_method(connection_.output().frames(), number_, method);
  }
  /// Sends `method` once the store has committed `offset`. Until then nothing else is carried out.
  template <typename Method>
  void send_when_committed(store::Offset offset, const Method& method) {
    write_method(reply_, number_, method);
    await_commit(offset);
  }
  /// Has the frame in hand tried again after that wait.
  void retry(Wait wait) { wait_ = wait; }
  /// The same, unless there is no need. Returns whether the frame may go on.
  [[nodiscard]] bool proceeds(session::Admission admission) {
    return admission == session::Admission::admitted || put_off(admission);
  }
  [[nodiscard]] bool proceeds(Progress progress);
  /// Whether the client may be sent anything for it.
  [[nodiscard]] bool is_heard() const {
    return state_ != State::closed && connection_.state() <= Connection::State::draining;
  }
  [[nodiscard]] bool is_held_up() const { return busy_ || connection_.is_held_up(); }
  /// Closes the channel, or the connection if the code says so.
  [[gnu::noinline]] void close_with(const amqp::Error& error, amqp::MethodId method);

 private:
  enum class State : std::uint8_t {
    closed,
    open,
    failing,  ///< It is giving back what it holds, before it sends channel.close.
    closing,  ///< It has sent that, and waits for close-ok.
  };

  [[nodiscard]] Progress run() override;
  /// Returns how many bytes of `following` it has taken.
  [[nodiscard]] std::size_t handle(const amqp::Frame& frame, std::string_view following);
  [[nodiscard, gnu::noinline]] Result<> handle_unopened(const amqp::Frame& frame);
  [[nodiscard]] Result<> open();
  [[gnu::noinline]] void on_close();
  void send_close();
  [[nodiscard]] bool is_retrying() const { return wait_ != Wait::none && wait_ != Wait::commit; }
  [[nodiscard, gnu::noinline]] bool put_off(session::Admission admission);
  [[gnu::noinline]] void keep(const amqp::Frame& frame);
  void await_commit(store::Offset offset);
  void send_reply();
  void end();
  void wake();
  void update_busy();

  Connection& connection_;
  broker::Broker& broker_;
  std::uint16_t number_;
  State state_ = State::closed;
  Wait wait_ = Wait::none;
  bool busy_ = false;  ///< It waits, or has a backlog.
  bool ends_with_reply_ = false;
  std::unique_ptr<OpenChannel> opened_;
  Buffer backlog_;
  std::size_t backlog_charged_ = 0;
  Buffer reply_;
  store::Offset reply_at_{};
  session::CommitWait commit_wait_;
  session::ReliefWait relief_wait_;
};

}  // namespace waybill::protocol::amqp091
