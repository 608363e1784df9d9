// Transactions. A commit happens within one turn, so it reaches the disk wholly or not at all.

#include <algorithm>

#include "server/channel.h"

namespace waybill::server {
namespace {

/// With every copy that routing can make of it, a transaction has to fit one batch of the log.
constexpr std::uint64_t kTransactionBytesMax = 512U << 20U;

/// What a held publish takes beside its own bytes.
constexpr std::uint64_t kPublishOverheadBytes = 256;

tl::unexpected<amqp::Error> refuse_outside_transaction() {
  return fail(ReplyCode::precondition_failed, "channel is not transactional");
}

}  // namespace

Result<> Channel::on(const amqp::TxSelect& /*method*/) {
  if (confirms_) {
    return fail(ReplyCode::precondition_failed, "cannot switch from confirm to tx mode");
  }
  if (!transaction_) transaction_ = std::make_unique<Transaction>();
  send(amqp::TxSelectOk{});
  return {};
}

Result<> Channel::add_to_transaction(std::uint64_t bytes) {
  // One that could set off the memory alarm would block its own commit.
  const auto limit = std::max<std::uint64_t>(
      std::min(kTransactionBytesMax, limits_.memory_bytes_max / 4),
      limits_.message_bytes_max + limits_.frame_bytes_max + (2 * kPublishOverheadBytes));
  if ((transaction_->bytes += bytes) <= limit) return {};
  return fail(ReplyCode::precondition_failed,
              "the transaction is larger than the limit of {} bytes", limit);
}

[[gnu::noinline]] Result<> Channel::hold_until_commit(const amqp::BasicPublish& method,
                                                      std::string_view raw_properties,
                                                      std::string_view body) {
  return add_to_transaction(kPublishOverheadBytes + raw_properties.size() + body.size()).map([&] {
    transaction_->publishes.push_back({std::string(method.exchange),
                                       std::string(method.routing_key), method.mandatory,
                                       std::string(raw_properties)});
    transaction_->publishes.back().body.append(body);
  });
}

Result<broker::Published> Channel::publish(const Content& content, broker::Commit commit) {
  const amqp::BasicPublish method{content.exchange, content.routing_key, content.mandatory};
  const amqp::Properties properties = amqp::view_properties(content.properties);
  auto published = exchange_for(method).and_then([&](broker::Exchange* exchange) {
    return broker::publish(*exchange,
                           {content.routing_key, content.properties, properties,
                            content.body.view(), content.mandatory},
                           commit);
  });
  if (published && !published->routed && content.mandatory) {
    send_return(method, content.properties, content.body.view());
  }
  return published;
}

Result<> Channel::on(const amqp::TxCommit& /*method*/) {
  if (!transaction_) return refuse_outside_transaction();
  // First all is checked, and the keys are fetched, so that nothing can stop the commit halfway.
  bool ready = transaction_->publishes.empty() || may_publish();
  for (auto content = transaction_->publishes.begin();
       ready && content != transaction_->publishes.end(); ++content) {
    const auto checked = publish(*content, broker::Commit::never);
    if (!checked) return tl::unexpected(checked.error());
    ready = !checked->deferred;
  }
  if (!ready) {
    retry_later();
    return {};
  }

  const Transaction committed = std::exchange(*transaction_, {});
  bool refused = false;
  for (const Content& content : committed.publishes) {
    const auto published = publish(content, broker::Commit::always);
    refused |= !published || published->refused;
    has_published_ = true;
  }
  for (const auto& [tag, how] : committed.answers) {
    const broker::Delivery delivery = settle(*unacked_.find(tag));
    how ? broker_.give_back({&delivery, 1}, *how) : delivery.queue->ack(delivery);
  }
  broker_.finish_returns();
  resume_starved();
  if (refused) return fail(ReplyCode::precondition_failed, "partial tx completion");
  send_when_safe(store_.end(), amqp::TxCommitOk{});
  return {};
}

Result<> Channel::on(const amqp::TxRollback& /*method*/) {
  if (!transaction_) return refuse_outside_transaction();
  for (const auto& answer : std::exchange(*transaction_, {}).answers) {
    unacked_.find(answer.tag)->in_transaction = false;
  }
  send(amqp::TxRollbackOk{});
  return {};
}

}  // namespace waybill::server
