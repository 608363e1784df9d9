#include "protocol/amqp10/windows.h"

#include <algorithm>

namespace waybill::protocol::amqp10 {
namespace {

using wire::TransferHead;

/// Clients take the window that the broker sends with to be no limit.
constexpr std::uint32_t kOutgoingFrames = INT32_MAX;
/// Enough for an answer and a detach on every link.
constexpr std::size_t kHeldMax = 2 * (std::size_t{Windows::kHandleMax} + 1);
constexpr std::uint64_t kIncomingBytesMax = 4U << 20U;
constexpr std::uint32_t kIncomingFramesMin = 8;

std::uint32_t frames_in(std::uint64_t bytes, std::uint64_t frame_bytes) {
  return std::clamp<std::uint64_t>(bytes / frame_bytes, kIncomingFramesMin,
                                   Windows::kIncomingFramesMax);
}

/// Gives only whole pieces, since the frames were counted before they are read.
class WholePieces {
 public:
  explicit WholePieces(broker::SectionStream sections) : sections_(std::move(sections)) {}

  [[nodiscard]] bool read(std::span<char> out) {
    const std::size_t before = begun_.copy(out.data(), out.size());
    const std::size_t filled = before + sections_.read(out.subspan(before));
    begun_.assign(out.data(), filled < out.size() ? filled : 0);
    return filled == out.size();
  }
  [[nodiscard]] bool failed() const { return sections_.failed(); }

 private:
  broker::SectionStream sections_;
  std::string begun_;
};

}  // namespace

Windows::Windows(Channel& channel, const wire::Begin& begin)
    : channel_(channel),
      output_(channel.connection().output()),
      sessions_(channel.connection().sessions()),
      number_(channel.number()),
      piece_bytes_(channel.connection().info().frame_max - TransferHead::kBytes),
      incoming_bytes_(std::min(kIncomingBytesMax, sessions_.ledger().limit(Account::backlog) / 2)),
      granted_(frames_in(incoming_bytes_, channel.connection().info().frame_max)),
      now_{.next_incoming_id = begin.next_outgoing_id,
           .incoming_window = granted_,
           .remote_incoming_window = begin.incoming_window} {
  send(wire::Begin{number_, 0, granted_, kOutgoingFrames, std::min(kHandleMax, begin.handle_max)});
}

void Windows::grant_incoming() {
  // A few small frames say little about the next ones.
  constexpr std::uint32_t kGrowthMax = 4;
  const std::uint64_t usual =
      std::exchange(bytes_since_grant_, 0) / std::exchange(frames_since_grant_, 0);
  granted_ =
      std::min(frames_in(incoming_bytes_, usual + TransferHead::kBytes), kGrowthMax * granted_);
  // None is ever taken back: to Proton, a window that ends before what it has sent is a vast one.
  if (granted_ <= now_.incoming_window) return;
  now_.incoming_window = granted_;
  send_flow({});
}

void Windows::send_flow(wire::Flow flow) {
  flow.next_incoming_id = now_.next_incoming_id;
  flow.incoming_window = now_.incoming_window;
  flow.next_outgoing_id = now_.next_outgoing_id;
  flow.outgoing_window = kOutgoingFrames;
  send(flow);
}

Result<> Windows::on_flow(const wire::Flow& flow) {
  const std::uint32_t in_flight = now_.next_outgoing_id - flow.next_incoming_id.value_or(0);
  if (in_flight > INT32_MAX) {
    return fail(Scope::session, condition::kWindowViolation,
                "next-incoming-id {} is ahead of next-outgoing-id {}",
                flow.next_incoming_id.value_or(0), now_.next_outgoing_id);
  }
  now_.remote_incoming_window = flow.incoming_window - std::min(in_flight, flow.incoming_window);
  send_held();
  return {};
}

bool Windows::may_hold_reply() const {
  return is_open() ||
         (held_.size() < kHeldMax / 64 && sessions_.ledger().room(Account::output) > 0);
}

Result<> Windows::check_held() const {
  const bool is_short = sessions_.ledger().room(Account::output) == 0;
  if (held_.size() < (is_short ? kHeldMax / 32 : kHeldMax)) return {};
  return fail(Scope::session, condition::kResourceLimitExceeded,
              "too many answers wait for the session's window to open");
}

void Windows::send_in_order(const wire::Flow& flow) {
  if (held_.empty()) return send_flow(flow);
  hold({.send = [this, flow] { send_flow(flow); }}, sizeof flow);
}

void Windows::hold_frame(const auto& performative) {
  Buffer frame;
  write_performative(frame, number_, performative);
  hold({.send = [this, bytes = std::string(frame.view())] { output_.frames().append(bytes); }},
       frame.size());
}

void Windows::send_in_order(const wire::Detach& detach) {
  if (held_.empty()) return send(detach);
  holds_detach_ = true;
  hold_frame(detach);
}

void Windows::send_after_detaches(const wire::Attach& attach) {
  holds_detach_ ? hold_frame(attach) : send(attach);
}

void Windows::hold(Held held, std::size_t bytes) {
  held.held_bytes = sizeof held + bytes;
  held_.push_back(std::move(held));
  send_held();
  if (held_.empty()) return;
  held_.back().charge = output_.withhold(held_.back().held_bytes);
  if (next_look_.is_linked()) return;
  sent_by_last_look_ = now_.next_outgoing_id;
  sessions_.call_by(next_look_, sessions_.now() + session::kStallTimeout);
}

void Windows::check_progress() {
  if (held_.empty()) return;
  const bool has_moved =
      std::exchange(sent_by_last_look_, now_.next_outgoing_id) != now_.next_outgoing_id;
  if (!has_moved && held_.front().held_bytes > session::Memory::kAssuredMessageBytes &&
      sessions_.memory().is_short() && !channel_.is_held_up()) {
    return channel_.fail_with(
        {Scope::session, condition::kResourceLimitExceeded,
         "memory is short, and the session's window keeps half of a message waiting"});
  }
  sessions_.call_by(next_look_, sessions_.now() + session::kStallTimeout);
}

bool Windows::deliver_in_pieces(const TransferHead& head, std::uint64_t bytes_max,
                                std::size_t start) {
  Buffer& out = output_.frames();
  std::string message(out.view().substr(start + TransferHead::kBytes));
  out.truncate(start);
  const std::size_t bytes = message.size();
  if (bytes > bytes_max) return false;
  sessions_.broker().meter().add(2 * cost::bytes(bytes));
  hold({head, bytes, std::move(message)}, bytes);
  return true;
}

void Windows::deliver(const TransferHead& head, broker::SectionStream sections) {
  const std::uint64_t bytes = sections.bytes_left();
  const std::size_t held_bytes = sections.held_bytes();
  hold({.head = head,
        .bytes_left = bytes,
        .source = Output::Source::of(std::make_shared<WholePieces>(std::move(sections)))},
       held_bytes);
}

void Windows::send_held() {
  for (; !held_.empty(); held_.pop_front()) {
    Held& held = held_.front();
    if (held.send) {
      held.send();
    } else if (now_.remote_incoming_window > 0) {
      held.source ? stream_pieces(held) : send_pieces(held);
    }
    if (held.bytes_left > 0) return;
  }
  holds_detach_ = false;
}

void Windows::send_pieces(Held& held) {
  while (held.bytes_left > 0 && now_.remote_incoming_window > 0) {
    const auto piece =
        std::string_view(held.bytes).substr(held.bytes.size() - held.bytes_left, piece_bytes_);
    held.bytes_left -= piece.size();
    Buffer& out = output_.frames();
    held.head.store(out.extend(TransferHead::kBytes), piece.size(), held.bytes_left > 0);
    out.append(piece);
    count_outgoing(1);
  }
}

void Windows::stream_pieces(Held& held) {
  const std::size_t piece =
      output_.body_frame_bytes(piece_bytes_ + TransferHead::kBytes) - TransferHead::kBytes;
  const auto bytes =
      std::min<std::uint64_t>(held.bytes_left, std::uint64_t{now_.remote_incoming_window} * piece);
  held.bytes_left -= bytes;
  count_outgoing(static_cast<std::uint32_t>((bytes + piece - 1) / piece));
  const auto append = [head = held.head, goes_on = held.bytes_left > 0](
                          Buffer& out, std::size_t size, bool is_last) {
    char* frame = out.extend(TransferHead::kBytes + size);
    head.store(frame, size, goes_on || !is_last);
    return frame + TransferHead::kBytes;
  };
  output_.add_body({piece, append}, *held.source, bytes);
}

}  // namespace waybill::protocol::amqp10
