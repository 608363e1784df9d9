#include "protocol/amqp091/open_channel.h"

namespace waybill::protocol::amqp091 {
namespace {

tl::unexpected<amqp::Error> refuse_outside_transaction() {
  return fail(ReplyCode::precondition_failed, "channel is not transactional");
}

}  // namespace

OpenChannel::OpenChannel(Channel& channel)
    : channel_(channel),
      session_(channel.connection().session()),
      declaring_(channel),
      consuming_(channel, declaring_),
      publishing_(channel, consuming_, transaction_) {}

template <typename... Methods, typename Part>
std::optional<Result<>> OpenChannel::dispatch(Part& part, amqp::MethodId id,
                                              std::string_view payload) {
  std::optional<Result<>> result;
  const auto run = [&]<typename Method>(Method* /*type*/) {
    if (id != Method::kId) return false;
    auto decoded = amqp::decode<Method>(payload, session_.sessions().limits().table_nesting_max);
    result = decoded ? part.on(*decoded) : tl::unexpected(std::move(decoded.error()));
    return true;
  };
  (void)(run(static_cast<Methods*>(nullptr)) || ...);
  return result;
}

Result<> OpenChannel::on_method(amqp::MethodId id, std::string_view payload) {
  if (id == amqp::BasicAck::kId && !transaction_) {
    auto ack = amqp::decode<amqp::BasicAck>(payload);
    return ack ? consuming_.on(*ack) : tl::unexpected(std::move(ack.error()));
  }
  return on_request(id, payload);
}

bool OpenChannel::catches_up(amqp::MethodId id) {
  using namespace amqp;
  if (id == BasicAck::kId) return true;
  const bool is_return = id == BasicNack::kId || id == BasicReject::kId ||
                         id == BasicRecover::kId || id == BasicRecoverAsync::kId;
  if (is_return) {
    has_returned_ = true;
  } else if (has_returned_ || id == QueuePurge::kId || id == QueueDelete::kId ||
             id == BasicGet::kId || id == QueueDeclare::kId) {
    // These four also wait for the returns of the client's other channels.
    if (!session_.changes().are_visible()) return false;
    has_returned_ = false;
  }
  if (id == BasicPublish::kId) return true;
  // No deliveries are owed to what a new client has done, and many may start consuming at once.
  const bool is_new = channel_.connection().channels().all().size() == 1 &&
                      consuming_.links().all().empty() && !publishing_.link().has_published() &&
                      !consuming_.links().deliveries().any_made();
  if (is_new && (id == BasicQos::kId || id == BasicConsume::kId)) return true;
  broker::Broker& broker = session_.broker();
  broker.scheduler().run_quick_deliveries(session_.vhost().id());
  // A client that turns from acking to something else may be about to go, so its acks are hurried.
  if (consuming_.links().deliveries().any_made() && id != BasicGet::kId) {
    (void)broker.store().request_sync();
  }
  return true;
}

Result<> OpenChannel::on_request(amqp::MethodId id, std::string_view payload) {
  using namespace amqp;
  session_.broker().meter().add(cost::kLookUp + payload.size());
  // Whatever it asks for sees the effects of what came before it.
  if (!catches_up(id)) {
    channel_.retry(Channel::Wait::turn);
    return {};
  }
  if (auto done = dispatch<BasicPublish, ConfirmSelect>(publishing_, id, payload)) return *done;
  if (auto done =
          dispatch<BasicAck, BasicNack, BasicReject, BasicGet, BasicQos, BasicConsume, BasicCancel,
                   BasicCancelOk, BasicRecover, BasicRecoverAsync>(consuming_, id, payload)) {
    return *done && transaction_ ? with_reply_code(transaction_->count_answers()) : *done;
  }
  if (auto done =
          dispatch<QueueDeclare, QueueBind, QueueUnbind, QueuePurge, QueueDelete, ExchangeDeclare,
                   ExchangeDelete, ExchangeBind, ExchangeUnbind>(declaring_, id, payload)) {
    return *done;
  }
  if (auto done = dispatch<TxSelect, TxCommit, TxRollback, ChannelOpen, ChannelFlow, AccessRequest>(
          *this, id, payload)) {
    return *done;
  }
  return refuse_method(id);
}

Progress OpenChannel::release(broker::Return how) {
  publishing_.drop_arriving();
  if (transaction_) transaction_->roll_back();
  return consuming_.links().close(how);
}

Result<> OpenChannel::on(const amqp::ChannelOpen& /*method*/) {
  return fail(ReplyCode::channel_error, "second 'channel.open' seen");
}

Result<> OpenChannel::on(const amqp::ChannelFlow& method) {
  if (!method.active) return fail(ReplyCode::not_implemented, "active=false");
  channel_.send(amqp::ChannelFlowOk{true});
  return {};
}

Result<> OpenChannel::on(const amqp::AccessRequest& /*method*/) {
  channel_.send(amqp::AccessRequestOk{});
  return {};
}

Result<> OpenChannel::on(const amqp::TxSelect& /*method*/) {
  if (publishing_.link().is_confirming()) {
    return fail(ReplyCode::precondition_failed, "cannot switch from confirm to tx mode");
  }
  if (!transaction_) {
    transaction_ = std::make_unique<session::Transaction>(
        session_, publishing_.link(), consuming_.links().deliveries(), consuming_,
        [this](const broker::Error& error) {
          channel_.close_with(refuse(error).value(), amqp::TxCommit::kId);
        });
  }
  channel_.send(amqp::TxSelectOk{});
  return {};
}

Result<> OpenChannel::on(const amqp::TxCommit& /*method*/) {
  if (!transaction_) return refuse_outside_transaction();
  const auto committed = transaction_->commit(
      [this](session::HeldMessage& message) { publishing_.give_back(message); });
  if (!committed) return refuse(committed.error());
  if (channel_.proceeds(*committed)) {
    channel_.send_when_committed(session_.broker().store().end(), amqp::TxCommitOk{});
  }
  return {};
}

Result<> OpenChannel::on(const amqp::TxRollback& /*method*/) {
  if (!transaction_) return refuse_outside_transaction();
  transaction_->roll_back();
  channel_.send(amqp::TxRollbackOk{});
  return {};
}

}  // namespace waybill::protocol::amqp091
