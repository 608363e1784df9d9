// Transactions. A commit happens within one turn, so it reaches the disk wholly or not at all.

#include <algorithm>

#include "server/channel.h"
#include "server/connections.h"

namespace waybill::server {
namespace {

/// With every copy that routing can make of it, a transaction has to fit one batch of the log.
constexpr std::uint64_t kTransactionBytesMax = 512U << 20U;

/// What a held publish takes beside its own bytes.
constexpr std::uint64_t kPublishOverheadBytes = 256;

constexpr std::uint64_t kLargeTransactionBytes = 1U << 20U;

/// A wait for another transaction's memory has to end, since in the client that one may itself be
/// waiting for the publish that waits here.
constexpr auto kTransactionWaitMax = std::chrono::seconds(10);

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

Result<> Channel::check_transaction_size(std::uint64_t more_bytes) const {
  const auto limit = std::min(kTransactionBytesMax, limits_.transaction_allowance_bytes());
  const auto bytes = transaction_->bytes + more_bytes;
  const auto beside_largest = bytes - std::max(transaction_->largest_bytes, more_bytes);
  // Whatever the limit, one message of any size fits.
  if (bytes <= limit || beside_largest <= limits_.frame_bytes_max) return {};
  return fail(ReplyCode::precondition_failed,
              "the transaction is larger than the limit of {} bytes", limit);
}

[[gnu::noinline]] Result<bool> Channel::make_room_in_transaction(std::uint64_t message_bytes) {
  using Answer = TransactionMemory::Answer;
  const std::uint64_t bytes = kPublishOverheadBytes + message_bytes;
  if (auto fits = check_transaction_size(bytes); !fits) return tl::unexpected(fits.error());
  Connections& registry = connection_.registry();
  const Answer answer = registry.transaction_memory().charge(
      connection_.id(), bytes, transaction_->held_bytes + bytes, registry.is_low_on_memory());
  if (answer == Answer::granted) {
    transaction_->held_bytes += bytes;
    transaction_->waiting_since.reset();
    transaction_->grown_at = registry.now();
    transaction_->add(bytes);
    return true;
  }
  if (!transaction_->waiting_since) transaction_->waiting_since = registry.now();
  if (answer == Answer::wait &&
      registry.now() < *transaction_->waiting_since + kTransactionWaitMax) {
    return false;
  }
  return fail(ReplyCode::precondition_failed,
              "open transactions together hold as much memory as memory-max allows them; this one "
              "is rolled back, and may be tried again");
}

void Channel::end_idle_transaction() {
  if (!transaction_ || transaction_->held_bytes < kLargeTransactionBytes) return;
  // It is not to blame for the time in which the broker does not read.
  if (paused() || arriving_ || !connection_.wants_input()) {
    transaction_->grown_at = connection_.registry().now();
  }
  if (connection_.registry().now() < transaction_->grown_at + kTransactionWaitMax) return;
  close_with({ReplyCode::precondition_failed,
              "the transaction is idle while publishers wait for the memory that it holds; it is "
              "rolled back, and may be tried again"},
             amqp::TxCommit::id);
}

Channel::Transaction Channel::end_transaction() {
  if (transaction_->held_bytes > 0) {
    connection_.registry().transaction_memory().release(connection_.id(), transaction_->held_bytes);
    connection_.registry().ask_for_turn();
  }
  return std::exchange(*transaction_, {});
}

[[gnu::noinline]] void Channel::hold_until_commit(const amqp::BasicPublish& method,
                                                  std::string_view raw_properties,
                                                  std::string_view body) {
  Content& held = transaction_->publishes.emplace_back(
      Content{std::string(method.exchange), std::string(method.routing_key), method.mandatory,
              std::string(raw_properties)});
  // A body that came in pieces has been gathered already.
  Buffer& gathered = arriving_->content.body;
  gathered.empty() ? held.body.append(body) : held.body.swap(gathered);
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
  bool ready =
      connection_.changes().all_made() && (transaction_->publishes.empty() || may_publish());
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

  Transaction committed = end_transaction();
  bool refused = false;
  for (Content& content : committed.publishes) {
    const auto published = publish(content, broker::Commit::always);
    refused |= !published || published->refused;
    has_published_ = true;
    content = {};  // So that the transaction is not in memory twice.
  }
  for (const auto& [tag, how] : committed.answers) {
    const broker::Delivery delivery = settle(*unacked_.find(tag));
    how ? broker::give_back_now(delivery, *how) : delivery.queue->ack(delivery);
  }
  connection_.changes().note();
  resume_starved();
  if (refused) return fail(ReplyCode::precondition_failed, "partial tx completion");
  send_when_committed(store_.end(), amqp::TxCommitOk{});
  return {};
}

Result<> Channel::on(const amqp::TxRollback& /*method*/) {
  if (!transaction_) return refuse_outside_transaction();
  for (const auto& answer : end_transaction().answers) {
    unacked_.find(answer.tag)->in_transaction = false;
  }
  send(amqp::TxRollbackOk{});
  return {};
}

}  // namespace waybill::server
