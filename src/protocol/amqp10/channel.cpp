#include "protocol/amqp10/channel.h"

#include "protocol/amqp10/links.h"

namespace waybill::protocol::amqp10 {

Channel::Channel(Conversation& conversation, std::uint16_t number)
    : protocol::Channel(conversation.connection(), number), conversation_(conversation) {}

Channel::~Channel() = default;

Channel::Parts Channel::parts() const {
  return {links_->publishing().link(), links_->consuming().links()};
}

bool Channel::receive(wire::Frame frame, const Body& body) {
  if (is_busy()) [[unlikely]] {
    return receive_while_busy(frame, body);
  }
  handle(body);
  if (is_retrying()) [[unlikely]] {
    wake();
    put_aside(frame, body);
  }
  return true;
}

/// A session's consumers have to go on while an alarm holds up its publishes, as they may end it.
bool Channel::may_overtake(const Body& body) const {
  if (wait() != Wait::relief || kept_others_ > 0 || !is_open()) return false;
  if (wire::Detach detach; body.type == wire::Type::detach) {
    return detach.read(body.performative) && !links_->publishing().has(detach.handle);
  }
  return body.type == wire::Type::disposition || body.type == wire::Type::flow ||
         body.type == wire::Type::attach;
}

bool Channel::receive_while_busy(wire::Frame frame, const Body& body) {
  if (!may_overtake(body)) {
    put_aside(frame, body);
    return true;
  }
  retry(Wait::none);
  handle(body);
  // Put aside, the rest of a long answer would wait for the alarm that it may end.
  const bool has_stopped = wait() == Wait::slice;
  const bool has_to_wait = is_retrying() && !has_stopped;
  if (is_open() && wait() != Wait::commit) retry(Wait::relief);
  if (has_to_wait) put_aside(frame, body);
  return !has_stopped;
}

[[gnu::noinline]] void Channel::put_aside(wire::Frame frame, const Body& body) {
  ++kept_like(body);
  keep(frame.bytes);
  if (kept_transfers_ > Windows::kIncomingFramesMax && is_open()) {
    fail_with({Scope::session, condition::kWindowViolation,
               "more transfers were sent than the session's window allows"});
  }
}

std::size_t Channel::handle_kept(std::string_view frames) {
  const wire::Frame frame{frames.substr(0, wire::frame_size(frames))};
  const Body body = Body::of(frame);
  handle(body);
  if (!is_retrying()) --kept_like(body);
  return frame.bytes.size();
}

void Channel::handle(const Body& body) {
  if (is_open() && body.type == wire::Type::end) [[unlikely]] {
    return on_end();
  }
  const Result<> done = is_open() ? links_->on_frame(body) : handle_unopened(body);
  if (!done) fail_with(done.error());
}

Result<> Channel::handle_unopened(const Body& body) {
  connection().sessions().broker().meter().add(cost::kMessage);
  if (state() == State::closing) {
    if (body.type == wire::Type::end) end();
    return {};
  }
  end();
  if (body.type != wire::Type::begin) {
    return fail(Scope::connection, condition::kIllegalState,
                "{} on channel {}, which has no session", name_of(body.type), number());
  }
  return decode<wire::Begin>(body.performative, connection().sessions().limits().table_nesting_max)
      .and_then([this](const wire::Begin& begin) { return on(begin); });
}

Result<> Channel::on(const wire::Begin& begin) {
  if (begin.remote_channel) {
    return fail(Scope::connection, condition::kIllegalState,
                "begin answers one that the broker has not sent");
  }
  if (const auto opened = open(); !opened) {
    return fail(Scope::connection, condition::kResourceLimitExceeded, "{}", opened.error().text);
  }
  links_ = std::make_unique<Links>(*this, begin);
  return {};
}

void Channel::on_end() {
  if (!is_ready_to_close()) return;
  write_performative(reply(), number(), wire::Ending{wire::Type::end});
  close_with_reply();
}

void Channel::fail_with(const Error& error) {
  if (error.scope == Scope::connection) return conversation_.fail_with(error);
  if (!is_open() || is_released()) return;
  on_committed_ = nullptr;
  write_performative(reply(), number(), wire::Ending{wire::Type::end, error.on_wire()});
  fail_with_reply(error.text);
}

void Channel::when_committed(store::Offset offset, std::function<void()> then) {
  on_committed_ = std::move(then);
  await_commit(offset);
}

Progress Channel::release_parts(broker::Return how) { return links_->release(how); }

void Channel::before_reply() {
  links_->publishing().link().tell_confirms();
  if (on_committed_) std::exchange(on_committed_, nullptr)();
}

}  // namespace waybill::protocol::amqp10
