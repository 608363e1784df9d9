#include "protocol/connection.h"

#include "base/log.h"
#include "protocol/channel.h"
#include "protocol/client_events.h"
#include "protocol/connections.h"

namespace waybill::protocol {
namespace {

/// A client that reads only now and then should still learn why it was closed.
constexpr auto kCloseOkTimeout = std::chrono::seconds(30);
constexpr auto kLastOutputTimeout = std::chrono::seconds(5);

}  // namespace

Connection::Connection(Connections& connections, std::uint64_t id, Transport& transport,
                       net::Peer peer, session::Login login)
    : Task(broker::Stage::input, {}),
      connections_(connections),
      sessions_(connections.sessions()),
      id_(id),
      transport_(&transport),
      info_{std::move(peer), sessions_.broker().now()},
      input_(sessions_, connections.inputs()),
      output_(connections.outputs(), transport, octets_, [this] { flush(); }),
      entrance_(*this, info_, std::move(login)),
      unblocking_([this] {
        // Others may have left room for more of its input, which may hold acks.
        if (session_->consumers() > 0) output_.note_changed();
        if (!sessions_.alarm().empty()) return sessions_.call_on_relief(unblocking_);
        blocked_ = false;
        if (state_ == State::running) conversation_->on_blocked(false);
      }) {}

Connection::~Connection() = default;

session::MessageCounts::Reading Connection::message_counts() const {
  session::MessageCounts::Reading sum = session_->past_counts().read();
  for (const auto& [number, channel] : channels_.all()) {
    if (channel->is_open()) sum += channel->parts().message_counts();
  }
  sessions_.broker().meter().add(channels_.all().size() * cost::kMessage);
  return sum;
}

void Connection::open(broker::Vhost& vhost, access::Identity identity,
                      session::Quotas::ConnectionPlaces places) {
  places_ = std::move(places);
  session_.emplace(sessions_, id_, vhost, std::move(identity),
                   [this](const broker::Error& error) { force_close(error.text); });
  if (!info_.peer.own_publisher.empty()) session_->let_pass_memory_alarm();
  set_vhost(vhost.id());
  state_ = State::running;
  emit_connection("connection.created", *this);
}

void Connection::note_blocked() {
  if (std::exchange(blocked_, true)) return;
  sessions_.call_on_relief(unblocking_);
  output_.note_changed();
  if (state_ == State::running) conversation_->on_blocked(true);
}

bool Connection::wants_input() const {
  if (input_ended_ || dropped_ || lacks_frame_memory_ || entrance_.is_checking()) {
    return false;
  }
  return state_ != State::running ||
         (!channels_.are_backed_up(blocked_) && !output_.is_backed_up());
}

/// A frame that has its memory is read to its end in any case, since others may wait for that.
bool Connection::can_read() const {
  return input_.is_readable() && (wants_input() || input_.has_reserved());
}

bool Connection::is_held_up() const { return frames_left_ || !wants_input(); }

void Connection::on_readable() {
  using Size = broker::Scheduler::Size;
  input_.set_readable();
  sessions_.broker().scheduler().wake(*this, input_.is_flowing() ? Size::lengthy : Size::quick);
}

Progress Connection::run() {
  if (session_) session_->check_entry();
  const Progress input = transport_ != nullptr && !dropped_ ? take_input() : Progress::done;
  channels_.sweep();
  // Giving back may be long, so it goes to the lengthy tasks first, where it holds up no quick one.
  if (state_ > State::running && !std::exchange(winds_down_, true)) return Progress::more;
  const Progress ending = state_ > State::running ? wind_down() : Progress::done;
  return ending == Progress::more || input == Progress::done ? ending : input;
}

Progress Connection::take_input() {
  if (!frames_left_ && can_read()) {
    const std::size_t bytes = input_.receive(*transport_, !wants_input());
    octets_.add(session::Octets::received, bytes);
    watchdog_.on_read(bytes);
  }
  frames_left_ = !handle_frames();
  sessions_.seal_confirms();
  const bool is_waiting = frames_left_ && entrance_.is_checking();
  const bool lacked_memory = std::exchange(lacks_frame_memory_, false);
  lacks_frame_memory_ = !frames_left_ && wants_input() && !input_.reserve_frame();
  input_.keep(frames_left_);
  transport_->on_handled();
  if (!frames_left_ && transport_->status().ended && !std::exchange(input_ended_, true)) {
    // A blocked publisher could wait for ever, with deliveries that others need.
    if (blocked_ || (state_ != State::running && state_ != State::draining)) finish();
    state_ = std::max(state_, State::draining);
    output_.note_changed();
  }
  if (lacked_memory != lacks_frame_memory_ || (!lacked_memory && !wants_input())) {
    output_.note_changed();
  }
  watchdog_.watch_memory();
  if (frames_left_) return is_waiting ? Progress::done : Progress::more;
  if (can_read()) return Progress::more;
  return lacks_frame_memory_ ? Progress::waiting : Progress::done;
}

bool Connection::handle_frames() {
  std::string_view rest = input_.bytes();
  if (!conversation_ && state_ == State::opening) [[unlikely]] {
    conversation_ = connections_.detector()(*this, rest);
    if (!conversation_) return true;
    input_.set_framing(*conversation_);
    // Where another node has forwarded the client, TLS has ended there.
    if (!info_.peer.certified_name) info_.peer.certified_name = transport_->certified_name();
  }
  const bool all_handled = !conversation_ || conversation_->handle_frames(rest);
  input_.consume(input_.bytes().size() - (conversation_ ? rest.size() : 0));
  return all_handled;
}

void Connection::start_draining() {
  state_ = State::draining;
  ending_ = broker::Return::closed;
  closed_by_client_ = true;
}

bool Connection::start_closing(broker::Return how) {
  if (state_ >= State::closing) return false;
  watchdog_.give_up_after(state_ == State::running ? kCloseOkTimeout : kLastOutputTimeout);
  if (session_) {
    session_->tell_confirms();
    session_->start_closing();
  }
  state_ = State::closing;
  places_ = {};
  ending_ = how;
  wake();
  if (input_ended_) finish();
  return true;
}

void Connection::close_for(Closure closure, std::string_view reason, broker::Return how) {
  conversation_ ? conversation_->close_for(closure, reason, how) : finish();
}

void Connection::log_fault(std::string_view reason) const {
  if (state_ >= State::closing) return;
  log::warn("closing connection {}: {}", info_.name(), reason);
  sessions_.broker().meter().add(cost::kSystemCall);
}

void Connection::fail_for(Closure closure, std::string_view reason) {
  log_fault(reason);
  close_for(closure, reason, broker::Return::lost);
}

void Connection::force_close(std::string_view reason) {
  close_for(Closure::forced, reason, broker::Return::closed);
}

void Connection::shut_down(std::string_view reason) {
  const auto text = fmt::format("broker forced connection closure with reason '{}'", reason);
  close_for(Closure::forced, text, broker::Return::untouched);
  finish();
  while (wind_down() == Progress::more) {
  }
}

void Connection::finish() {
  if (std::exchange(state_, State::finished) == State::finished) return;
  places_ = {};
  if (session_) session_->start_closing();
  watchdog_.give_up_after(kLastOutputTimeout);
  output_.note_changed();
  wake();
}

void Connection::drop() {
  finish();
  dropped_ = true;
  output_.note_changed();
}

/// What a client sent before it closed is carried out, and is safe before it hears close-ok.
Progress Connection::wind_down() {
  store::Store& store = sessions_.broker().store();
  // Nobody is left to hear an answer, and a stall must not keep its deliveries from others.
  if (state_ == State::draining && input_ended_ && store.stalled()) finish();
  if (state_ == State::draining && !close_at_offset_ && channels_.any_busy()) {
    return Progress::waiting;
  }
  if (session_ && !close_at_offset_) {
    session_->start_closing();
    if (channels_.release(ending_) != Progress::done || session_->close() != Progress::done) {
      return Progress::more;
    }
    emit_connection("connection.closed", *this);
    close_at_offset_ = state_ == State::draining ? store.request_sync() : store::Offset{};
  }
  if (state_ == State::draining) {
    if (session_) {
      session::ClientChanges& changes = session_->changes();
      if (!changes.all_made()) return Progress::waiting;
      if (changes.to_await(*close_at_offset_) > store.commit_offset()) {
        (void)store.request_sync();
        return Progress::waiting;
      }
      session_->tell_confirms();
    }
    if (closed_by_client_) conversation_->confirm_close();
    finish();
  }
  if (channels_.clear() != Progress::done) return Progress::more;
  if (transport_ != nullptr) return Progress::done;
  // Its returns are charged to it for as long as they take.
  if (session_ && !session_->changes().all_made()) return Progress::waiting;
  connections_.retire(*this);
  return Progress::done;
}

void Connection::flush() {
  output_.send();
  if (transport_ == nullptr) return;
  if (output_.has_failed()) drop();
  const bool unsent = !output_.empty() && !transport_->status().broken;
  const bool all_sent = state_ == State::finished && !unsent;
  if (dropped_ || (all_sent && input_ended_)) {
    output_.discard();
    std::exchange(transport_, nullptr)->close();
    return wake();
  }
  // The socket stays open until the client closes too, or a reset could wipe out the last frames.
  if (all_sent && !std::exchange(output_ended_, true)) transport_->end_output();
  transport_->watch(wants_input() || (input_.has_reserved() && !input_ended_), unsent);
  if (can_read()) wake();
  if (unsent) watchdog_.watch_memory();
}

}  // namespace waybill::protocol
