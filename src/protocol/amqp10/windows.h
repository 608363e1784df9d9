#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>

#include "broker/amqp10/transfer.h"
#include "protocol/amqp10/channel.h"

namespace waybill::protocol::amqp10 {

/// A session's two windows, which count transfer frames. It writes the session's frames, and holds
/// back the rest of a delivery that the client's window has no room for.
class Windows {
 public:
  static constexpr std::uint32_t kIncomingFramesMax = 16384;
  static constexpr std::uint32_t kHandleMax = 1023;

  struct Figures {
    std::uint32_t next_incoming_id = 0;
    std::uint32_t incoming_window = 0;
    std::uint32_t next_outgoing_id = 0;
    std::uint32_t remote_incoming_window = 0;
  };

  /// Answers `begin`.
  Windows(Channel& channel, const wire::Begin& begin);

  [[nodiscard]] const Figures& figures() const { return now_; }

  /// A transfer has been handled.
  void count_incoming(std::size_t payload_bytes) {
    ++now_.next_incoming_id;
    ++frames_since_grant_;
    bytes_since_grant_ += payload_bytes;
    now_.incoming_window -= now_.incoming_window > 0 ? 1 : 0;
    if (now_.incoming_window <= granted_ / 2 || bytes_since_grant_ > incoming_bytes_ / 2)
        [[unlikely]] {
      grant_incoming();
    }
  }
  [[nodiscard]] Result<> on_flow(const wire::Flow& flow);

  /// Whether a delivery may begin.
  [[nodiscard]] bool is_open() const { return now_.remote_incoming_window > 0 && held_.empty(); }
  /// A direct reply has no queue to wait in, so a few may wait here.
  [[nodiscard]] bool may_hold_reply() const;
  /// Refuses when the client goes on asking for answers that its window holds back.
  [[nodiscard]] Result<> check_held() const;

  void send(const auto& performative) {
    write_performative(output_.frames(), number_, performative);
  }
  /// Adds the session's fields.
  void send_flow(wire::Flow flow);
  /// These two follow the deliveries so far.
  void send_in_order(const wire::Flow& flow);
  void send_in_order(const wire::Detach& detach);
  /// These two follow the detaches so far, since the client may have used the handle again.
  void send_after_detaches(const wire::Attach& attach);
  void send_after_detaches(const wire::Flow& flow) {
    holds_detach_ ? send_in_order(flow) : send_flow(flow);
  }

  /// `write_message` appends the sections to a buffer. False, with nothing sent, if they are
  /// longer than `bytes_max`.
  bool deliver(const wire::TransferHead& head, std::uint64_t bytes_max, const auto& write_message) {
    Buffer& out = output_.frames();
    const std::size_t start = out.size();
    (void)out.extend(wire::TransferHead::kBytes);
    write_message(out);
    const std::size_t bytes = out.size() - start - wire::TransferHead::kBytes;
    if (bytes > piece_bytes_ || bytes > bytes_max || !is_open()) [[unlikely]] {
      return deliver_in_pieces(head, bytes_max, start);
    }
    head.store(out.data() + start, bytes, false);
    count_outgoing(1);
    return true;
  }
  /// For one that is read from the disk as it is sent.
  void deliver(const wire::TransferHead& head, broker::SectionStream sections);
  /// Forgets what it holds back.
  void clear() { held_.clear(); }

 private:
  /// A delivery, or what has to come after one.
  struct Held {
    wire::TransferHead head;
    std::uint64_t bytes_left = 0;
    std::string bytes;
    std::optional<Output::Source> source;  ///< In place of `bytes`.
    std::function<void()> send;            ///< In place of a delivery.
    std::size_t held_bytes = 0;
    std::shared_ptr<const void> charge;
  };

  [[gnu::noinline]] bool deliver_in_pieces(const wire::TransferHead& head, std::uint64_t bytes_max,
                                           std::size_t start);
  [[gnu::noinline]] void grant_incoming();
  void count_outgoing(std::uint32_t frames) {
    now_.next_outgoing_id += frames;
    now_.remote_incoming_window -= frames;
  }
  void hold_frame(const auto& performative);
  void hold(Held held, std::size_t bytes);
  void send_held();
  void check_progress();
  void send_pieces(Held& held);
  void stream_pieces(Held& held);

  Channel& channel_;
  Output& output_;
  session::Sessions& sessions_;
  std::uint16_t number_;
  std::size_t piece_bytes_;
  /// What a client has under way when an alarm begins is put aside, so that its outcomes can pass.
  /// So the incoming window is as many of its latest frames as make up this.
  std::uint64_t incoming_bytes_;
  std::uint32_t granted_;
  std::uint32_t frames_since_grant_ = 0;
  std::uint64_t bytes_since_grant_ = 0;
  Figures now_;
  std::list<Held> held_;
  bool holds_detach_ = false;  ///< Or has, since `held_` was last empty.
  std::uint32_t sent_by_last_look_ = 0;
  session::Deadline next_look_{[this] { check_progress(); }};
};

}  // namespace waybill::protocol::amqp10
