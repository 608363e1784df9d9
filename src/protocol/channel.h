#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "protocol/connection.h"
#include "session/consumer_links.h"
#include "session/transaction.h"

namespace waybill::protocol {

/// One channel number of a connection, which in AMQP 1.0 carries a session. Its frames are carried
/// out in order. When one has to wait, for the disk or for room, the channel keeps those after it
/// while other channels go on, and later works them off as a task.
class Channel : private broker::Task {
 public:
  /// What the frame in hand, or its reply, waits for.
  enum class Wait : std::uint8_t {
    none,
    slice,   ///< It has only stopped to let others run.
    turn,    ///< Something that may be different in any later turn.
    relief,  ///< The end of an alarm.
    commit,  ///< The frame is done, and its reply goes out when the store has committed it.
  };

  /// What it has in the session layer.
  struct Parts {
    const session::PublisherLink& publisher;
    const session::ConsumerLinks& consumers;
    const session::Transaction* transaction = nullptr;
    std::uint32_t prefetch = 0;  ///< What each later consumer gets.

    [[nodiscard]] session::MessageCounts::Reading message_counts() const {
      return publisher.counts().read() += consumers.deliveries().counts().read();
    }
  };

  /// It is closed at first.
  Channel(Connection& connection, std::uint16_t number);
  ~Channel() override;

  [[nodiscard]] std::uint16_t number() const { return number_; }
  [[nodiscard]] Connection& connection() const { return connection_; }
  [[nodiscard]] bool is_open() const { return state_ == State::open; }
  /// Requires that it has been open.
  [[nodiscard]] virtual Parts parts() const = 0;

  // For its connection.

  /// Gives back all that it holds, and carries out nothing more.
  [[nodiscard]] Progress release(broker::Return how);
  /// Whether it is closed, and has nothing left to do.
  [[nodiscard]] bool is_over() const { return state_ == State::closed && !busy_; }

  // For what handles its frames.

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

 protected:
  enum class State : std::uint8_t {
    closed,
    open,
    failing,  ///< It is giving back what it holds, before it tells the client.
    closing,  ///< It has told the client, and waits for the answer.
  };

  /// Handles the first frame that was kept, and returns how many bytes it has taken.
  [[nodiscard]] virtual std::size_t handle_kept(std::string_view frames) = 0;
  /// Has its parts give back what they hold.
  [[nodiscard]] virtual Progress release_parts(broker::Return how) = 0;
  /// Sends what has to come before the `reply`, such as confirms.
  virtual void before_reply() = 0;

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] Wait wait() const { return wait_; }
  /// It waits, or has a backlog, so a new frame has to be kept.
  [[nodiscard]] bool is_busy() const { return busy_; }
  [[nodiscard]] bool is_retrying() const { return wait_ != Wait::none && wait_ != Wait::commit; }
  [[nodiscard]] bool is_released() const { return !place_; }
  /// Where to write the frames that `await_commit` sends.
  [[nodiscard]] Buffer& reply() { return reply_; }

  /// Refuses if memory or the user's limit has no room for it.
  [[nodiscard]] broker::Result<> open();
  [[gnu::noinline]] void keep(std::string_view frame);
  /// Sends the `reply` once the store has committed `offset`. Until then nothing is carried out.
  void await_commit(store::Offset offset);
  /// For the client's close: false if that has to be tried again. Then write the `reply`.
  [[nodiscard]] bool is_ready_to_close();
  void close_with_reply();
  /// Closes it for a fault. The `reply` says why.
  void fail_with_reply(std::string_view reason);
  void end();
  void wake();

 private:
  [[nodiscard]] Progress run() override;
  [[nodiscard, gnu::noinline]] bool put_off(session::Admission admission);
  /// The first call says how.
  [[nodiscard]] Progress give_back(broker::Return how);
  void send_close();
  void send_reply();
  void update_busy();

  Connection& connection_;
  broker::Broker& broker_;
  std::uint16_t number_;
  State state_ = State::closed;
  Wait wait_ = Wait::none;
  bool busy_ = false;
  bool ends_with_reply_ = false;
  session::Quotas::Place place_;  ///< From its opening until it begins to give back.
  std::optional<broker::Return> released_as_;
  Buffer backlog_;
  std::size_t backlog_charged_ = 0;
  Buffer reply_;
  store::Offset reply_at_{};
  session::CommitWait commit_wait_;
  session::ReliefWait relief_wait_;
};

}  // namespace waybill::protocol
