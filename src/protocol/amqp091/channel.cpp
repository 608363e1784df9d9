#include "protocol/amqp091/channel.h"

#include "base/log.h"
#include "protocol/amqp091/connections.h"
#include "protocol/amqp091/open_channel.h"

namespace waybill::protocol::amqp091 {
namespace {

/// A connection may have so many during a memory alarm, since their work may be what ends it.
constexpr std::size_t kChannelsAssured = 4;

}  // namespace

Channel::Channel(Connection& connection, std::uint16_t number)
    : Task(broker::Stage::input, connection.session().vhost().id()),
      connection_(connection),
      broker_(connection.sessions().broker()),
      number_(number),
      commit_wait_([this] {
        wait_ = Wait::none;
        send_reply();
        backlog_.empty() ? update_busy() : wake();
      }),
      relief_wait_([this] { broker_.scheduler().wake(*this, broker::Scheduler::Size::lengthy); }) {}

Channel::~Channel() = default;

std::size_t Channel::receive(const amqp::Frame& frame, std::string_view following) {
  if (!busy_) [[likely]] {
    const std::size_t taken = handle(frame, following);
    if (!is_retrying()) [[likely]] {
      return taken;
    }
    wake();
  }
  keep(frame);
  return 0;
}

std::size_t Channel::handle(const amqp::Frame& frame, std::string_view following) {
  broker_.meter().add(cost::kRow);
  const amqp::MethodId method =
      frame.type == amqp::FrameType::method ? amqp::peek_method_id(frame.payload) : 0;
  if (state_ != State::open) [[unlikely]] {
    if (const auto done = handle_unopened(frame); !done)
      connection_.fail_with(done.error(), method);
    return 0;
  }
  Publishing& publishing = opened_->publishing();
  if (publishing.expects_content()) {
    if (const auto done = publishing.on_content(frame); !done) {
      close_with(done.error(), amqp::BasicPublish::kId);
    }
    return 0;
  }
  if (method == amqp::BasicPublish::kId && !opened_->has_returned()) {
    if (const auto taken = publishing.publish_whole(frame.payload, following)) return taken;
  } else if (method == amqp::ChannelClose::kId) {
    on_close();
    return 0;
  }
  const Result<> done = frame.type == amqp::FrameType::method
                            ? opened_->on_method(method, frame.payload)
                            : refuse_frame(frame, "method frame");
  if (!done) close_with(done.error(), method);
  return 0;
}

Result<> Channel::handle_unopened(const amqp::Frame& frame) {
  const bool is_method = frame.type == amqp::FrameType::method;
  const amqp::MethodId method = is_method ? amqp::peek_method_id(frame.payload) : 0;
  if (state_ == State::closing) {
    if (method == amqp::ChannelClose::kId) send(amqp::ChannelCloseOk{});
    if (method == amqp::ChannelCloseOk::kId) end();
    return {};
  }
  if (method == amqp::ChannelOpen::kId) return open();
  end();
  if (!is_method) return refuse_frame(frame, "method frame");
  // Both sides may close a channel at once, and the answers then cross.
  if (method == amqp::ChannelCloseOk::kId) return {};
  return fail(ReplyCode::channel_error, "expected 'channel.open'");
}

Result<> Channel::open() {
  broker_.meter().add(cost::kObject);
  opened_.reset();
  ends_with_reply_ = false;
  if (connection_.channels().all().size() > kChannelsAssured) {
    if (const auto admitted = connection_.sessions().memory().admit_object("channel", 0);
        !admitted) {
      // As on RabbitMQ, since a channel that is not open cannot be closed.
      return fail(ReplyCode::not_allowed, "{}", admitted.error().text);
    }
  }
  auto place = connection_.sessions().quotas().admit_channel(broker_, connection_.info().user);
  if (!place) return fail(ReplyCode::not_allowed, "{}", place.error().text);
  opened_ = std::make_unique<OpenChannel>(*this, std::move(*place));
  state_ = State::open;
  send(amqp::ChannelOpenOk{});
  return {};
}

void Channel::on_close() {
  session::ClientChanges& changes = connection_.session().changes();
  if (!opened_->is_released() && !changes.all_made()) return retry(Wait::turn);
  if (!proceeds(opened_->release(broker::Return::closed))) return;
  if (!changes.are_visible()) return retry(Wait::turn);
  ends_with_reply_ = true;
  send_when_committed(
      changes.to_await(opened_->has_carried_messages() ? broker_.store().end() : store::Offset{}),
      amqp::ChannelCloseOk{});
}

void Channel::close_with(const amqp::Error& error, amqp::MethodId method) {
  if (closes_connection(error.code)) return connection_.fail_with(error, method);
  if (state_ != State::open || opened_->is_released()) return;
  log::info("closing channel {} of connection {}: {}", number_, connection_.info().name(),
            error.reply_text());
  broker_.meter().add(cost::kSystemCall);
  state_ = State::failing;
  wait_ = Wait::none;
  write_method(reply_, number_, amqp::ChannelClose{error.code, error.reply_text(), method});
  send_close();
  if (state_ == State::failing) wake();
  update_busy();
}

void Channel::send_close() {
  if (opened_->release(broker::Return::lost) != Progress::done) return;
  state_ = State::closing;
  // The confirms that are owed go first, so the publisher learns which message was at fault.
  await_commit(opened_->publishing().link().unconfirmed() > 0 ? broker_.store().end() : reply_at_);
}

bool Channel::put_off(session::Admission admission) {
  if (admission == session::Admission::blocked) connection_.note_blocked();
  retry(admission == session::Admission::blocked ? Wait::relief : Wait::turn);
  return false;
}

bool Channel::proceeds(Progress progress) {
  if (progress != Progress::done) retry(progress == Progress::more ? Wait::slice : Wait::turn);
  return progress == Progress::done;
}

void Channel::keep(const amqp::Frame& frame) {
  const std::size_t size = frame.payload.size();
  frame.payload.copy(append_frame(backlog_, frame.type, number_, size), size);
  broker_.meter().add(cost::kRow + cost::bytes(size));
  update_busy();
}

void Channel::update_busy() {
  if (backlog_.empty()) backlog_.shrink_to_fit();
  Channels& channels = connection_.channels();
  const bool was_held_up = connection_.is_held_up();
  channels.note_backlog(std::exchange(backlog_charged_, backlog_.size()), backlog_.size());
  if (was_held_up && !connection_.is_held_up()) connection_.output().note_changed();
  const bool busy = wait_ != Wait::none || state_ == State::failing || !backlog_.empty();
  if (std::exchange(busy_, busy) == busy) return;
  channels.note_busy(busy);
  if (busy) return;
  // Other connections may have filled the ledger's account, and so stopped this one's input.
  connection_.output().note_changed();
  if (connection_.state() == Connection::State::draining) connection_.sessions().ask_for_turn();
  if (state_ == State::closed) end();
}

void Channel::await_commit(store::Offset offset) {
  reply_at_ = offset;
  store::Store& store = broker_.store();
  if (offset <= store.commit_offset()) return send_reply();
  (void)store.request_sync();
  wait_ = Wait::commit;
  connection_.sessions().call_on_commit(commit_wait_, offset);
  if (!busy_) update_busy();
}

void Channel::send_reply() {
  if (!is_heard()) return;
  opened_->publishing().link().tell_confirms();
  connection_.output().frames().append(std::exchange(reply_, {}).view());
  if (ends_with_reply_) end();
}

void Channel::end() {
  state_ = State::closed;
  connection_.channels().note_closed(number_);
  connection_.wake();
}

void Channel::wake() { broker_.scheduler().wake(*this); }

Progress Channel::run() {
  connection_.session().check_entry();
  if (connection_.state() > Connection::State::draining || wait_ == Wait::commit) {
    return Progress::done;
  }
  wait_ = Wait::none;
  if (state_ == State::failing) send_close();
  const auto can_go_on = [this] {
    return !backlog_.empty() && wait_ == Wait::none && state_ != State::failing &&
           connection_.state() <= Connection::State::draining;
  };
  while (can_go_on()) {
    const auto split = amqp::split_frame(backlog_.view(), backlog_.size());
    const std::size_t taken = handle(split.frame, backlog_.view().substr(split.size));
    if (!is_retrying()) backlog_.consume(split.size + taken);
    if (broker_.meter().slice_is_used()) break;
  }
  connection_.sessions().seal_confirms();
  update_busy();
  if (wait_ == Wait::relief) connection_.sessions().call_on_relief(relief_wait_);
  if (wait_ == Wait::slice || state_ == State::failing || can_go_on()) return Progress::more;
  return wait_ == Wait::turn ? Progress::waiting : Progress::done;
}

Progress Channel::release(broker::Return how) {
  cancel();
  relief_wait_.unlink();
  commit_wait_.unlink();
  backlog_ = {};
  connection_.channels().note_backlog(std::exchange(backlog_charged_, 0), 0);
  return opened_ ? opened_->release(how) : Progress::done;
}

}  // namespace waybill::protocol::amqp091
