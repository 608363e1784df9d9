// A channel's frames, its pauses, and its end.

#include "server/channel.h"

#include "base/log.h"
#include "server/connections.h"

namespace waybill::server {

std::string random_name(std::string_view prefix) {
  constexpr std::string_view letters =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  std::string name(prefix);
  for (const char byte : access::random_bytes(broker::kRandomNameLetters)) {
    name += letters[static_cast<unsigned char>(byte) % letters.size()];
  }
  return name;
}

Channel::Channel(Connection& connection, std::uint16_t number)
    : connection_(connection),
      broker_(connection.registry().broker()),
      store_(broker_.store()),
      limits_(connection.registry().limits()),
      number_(number) {
  ++connection.registry().churn.channels_opened;
}

Channel::~Channel() = default;

std::size_t Channel::receive(const amqp::Frame& frame, std::string_view following) {
  if (!paused()) [[likely]] {
    if (starts_publish(frame)) {
      if (const auto taken = publish_whole(frame.payload, following)) return taken;
    }
    handle(frame);
    if (pause_ != Pause::retry) return 0;
  }
  keep(frame);
  return 0;
}

void Channel::keep(const amqp::Frame& frame) {
  const std::size_t size = frame.payload.size();
  frame.payload.copy(append_frame(backlog_, frame.type, number_, size), size);
  connection_.backlog_bytes += size + amqp::kFrameOverhead;
}

void Channel::handle(const amqp::Frame& frame) {
  if (state_ != State::open) return on_frame_while_closing(frame);
  amqp::MethodId method = amqp::BasicPublish::id;
  Result<> result;
  if (arriving_) {
    result = on_content(frame);
  } else if (frame.type == amqp::FrameType::method) {
    method = amqp::peek_method_id(frame.payload);
    result = on_method(method, frame.payload);
  } else {
    method = 0;
    result = refuse_frame(frame, "method frame");
  }
  if (!result) close_with(result.error(), method);
}

template <typename... Methods>
Result<> Channel::dispatch(amqp::MethodId id, std::string_view payload) {
  Result<> result;
  const auto run = [&]<typename Method>(Method* /*type*/) {
    if (id != Method::id) return false;
    auto decoded = amqp::decode<Method>(payload, limits_.table_nesting_max);
    result = decoded ? on(*decoded) : tl::unexpected(std::move(decoded.error()));
    return true;
  };
  if ((run(static_cast<Methods*>(nullptr)) || ...)) return result;
  return refuse_method(id);
}

Result<> Channel::on_method(amqp::MethodId id, std::string_view payload) {
  using namespace amqp;
  if (id == BasicAck::id || id == BasicPublish::id) {
    return dispatch<BasicAck, BasicPublish>(id, payload);
  }
  // Whatever it asks for sees the effects of what came before it.
  broker_.scheduler().run_quick_deliveries(vhost().id());
  // A client that turns from acking to something else may be about to go, so its acks are hurried.
  if (last_tag_ > 0 && id != BasicGet::id) (void)store_.request_sync();
  return dispatch<BasicNack, BasicReject, BasicGet, BasicQos, BasicConsume, BasicCancel,
                  BasicCancelOk, BasicRecover, BasicRecoverAsync, TxSelect, TxCommit, TxRollback,
                  ConfirmSelect, QueueDeclare, QueueBind, QueueUnbind, QueuePurge, QueueDelete,
                  ExchangeDeclare, ExchangeDelete, ExchangeBind, ExchangeUnbind, ChannelOpen,
                  ChannelClose, ChannelFlow, AccessRequest>(id, payload);
}

void Channel::enlist() {
  if (!std::exchange(waiting_, true)) connection_.note_waiting(*this);
}

void Channel::retry_later() {
  pause_ = Pause::retry;
  enlist();
}

void Channel::await_reply(store::Offset offset) {
  reply_at_ = offset;
  end_of_input();
  if (offset <= store_.commit_offset()) return send_reply();
  (void)store_.request_sync();
  pause_ = Pause::reply;
  enlist();
}

void Channel::send_reply() {
  send_confirms();
  connection_.out().append(std::exchange(reply_, {}).view());
  if (ends_with_reply_) end();
}

void Channel::end_of_input() {
  if (confirms_) confirms_->seal(store_);
  send_confirms();
}

void Channel::send_confirms() {
  if (confirms_ && confirms_->any_due(store_.commit_offset())) {
    confirms_->write_due(store_.commit_offset(), connection_.out(), number_);
  }
}

void Channel::resume() {
  waiting_ = false;
  if (connection_.state() > Connection::State::draining) return;
  if (pause_ == Pause::reply && reply_at_ <= store_.commit_offset()) {
    pause_ = Pause::none;
    send_reply();
  } else if (pause_ == Pause::retry) {
    pause_ = Pause::none;
  }
  if (!paused() && !backlog_.empty()) work_off_backlog();
  end_of_input();
  if (short_of_memory_ && !connection_.registry().has_too_many_unacked()) {
    short_of_memory_ = false;
    resume_starved();
  }
  if (paused() || unconfirmed() > 0 || short_of_memory_) enlist();
}

void Channel::work_off_backlog() {
  // The bytes stay in place even if the channel is released meanwhile.
  Buffer backlog = std::exchange(backlog_, {});
  connection_.backlog_bytes -= backlog.size();
  while (!backlog.empty() && !paused() && connection_.vhost() != nullptr) {
    if (ended()) return connection_.hand_on(std::move(backlog));
    const auto split = amqp::split_frame(backlog.view(), backlog.size());
    const auto following = backlog.view().substr(split.size);
    const auto taken =
        starts_publish(split.frame) ? publish_whole(split.frame.payload, following) : 0;
    if (taken == 0) handle(split.frame);
    if (pause_ != Pause::retry) backlog.consume(split.size + taken);
  }
  if (backlog.empty() || connection_.vhost() == nullptr) return;
  connection_.backlog_bytes += backlog.size();
  backlog_ = std::move(backlog);
}

[[gnu::noinline]] void Channel::close_with(const amqp::Error& error, amqp::MethodId method) {
  if (closes_connection(error.code)) return connection_.fail_with(error, method);
  log::info("closing channel {} of connection {}: {}", number_, connection_.name(),
            error.reply_text());
  state_ = State::closing;
  pause_ = Pause::none;
  cancel_consumers(broker::Return::lost);
  release(broker::Return::lost);
  // The confirms that are owed go first, so the publisher learns which message was at fault.
  send_when_committed(unconfirmed() > 0 ? store_.end() : reply_at_,
                      amqp::ChannelClose{error.code, error.reply_text(), method});
}

void Channel::on_frame_while_closing(const amqp::Frame& frame) {
  if (frame.type != amqp::FrameType::method) return;
  const amqp::MethodId method = amqp::peek_method_id(frame.payload);
  if (method == amqp::ChannelClose::id) send(amqp::ChannelCloseOk{});
  if (method == amqp::ChannelCloseOk::id) end();
}

void Channel::end() {
  state_ = State::ended;
  connection_.note_ended(number_);
}

void Channel::release(broker::Return how) {
  if (std::exchange(released_, true)) return;
  ++connection_.registry().churn.channels_closed;
  if (state_ == State::open) state_ = State::closing;
  drop_arriving();
  if (transaction_) end_transaction();
  transaction_.reset();
  give_back_all(how);
}

Result<> Channel::on(const amqp::ChannelOpen& /*method*/) {
  return fail(ReplyCode::channel_error, "second 'channel.open' seen");
}

Result<> Channel::on(const amqp::ChannelClose& /*method*/) {
  ClientChanges& changes = connection_.changes();
  if (!changes.all_made()) {
    retry_later();
    return {};
  }
  const bool carried_messages = last_tag_ > 0 || has_published_;
  cancel_consumers(broker::Return::closed);
  release(broker::Return::closed);
  ends_with_reply_ = true;
  send_when_committed(changes.to_await(carried_messages ? store_.end() : store::Offset{}),
                      amqp::ChannelCloseOk{});
  return {};
}

Result<> Channel::on(const amqp::ChannelFlow& method) {
  if (!method.active) return fail(ReplyCode::not_implemented, "active=false");
  send(amqp::ChannelFlowOk{true});
  return {};
}

Result<> Channel::on(const amqp::AccessRequest& /*method*/) {
  send(amqp::AccessRequestOk{});
  return {};
}

}  // namespace waybill::server
