#include "session/transaction.h"

#include <algorithm>

namespace waybill::session {
namespace {

/// With every copy that routing can make of it, a transaction has to fit one batch of the log.
constexpr std::uint64_t kTransactionBytesMax = 512U << 20U;

/// What a held publish takes beside its own bytes.
constexpr std::uint64_t kPublishOverheadBytes = 256;

constexpr std::uint64_t kLargeTransactionBytes = 1U << 20U;

/// A wait for another transaction's memory has to end, since in the client that one may itself be
/// waiting for the publish that waits here.
constexpr auto kTransactionWaitMax = std::chrono::seconds(10);
constexpr auto kIdleLookEvery = std::chrono::seconds(1);

}  // namespace

Transaction::Transaction(Session& session, PublisherLink& publisher, Deliveries& deliveries,
                         const LinkOwner& owner, OnIdle on_idle)
    : session_(session),
      sessions_(session.sessions()),
      publisher_(publisher),
      deliveries_(deliveries),
      owner_(owner),
      on_idle_(std::move(on_idle)) {
  deliveries_.defer_answers();
}

Transaction::~Transaction() { roll_back(); }

Result<> Transaction::check_size(std::uint64_t more_bytes) const {
  const auto limit =
      std::min(kTransactionBytesMax, sessions_.ledger().limit(Account::transactions));
  const auto bytes = bytes_ + more_bytes;
  const auto beside_largest = bytes - std::max(largest_bytes_, more_bytes);
  // Whatever the limit, one message of any size fits.
  if (bytes <= limit || beside_largest <= sessions_.limits().frame_bytes_max) return {};
  return fail(Fault::invalid, "the transaction is larger than the limit of {} bytes", limit);
}

void Transaction::grow(std::uint64_t more_bytes) {
  bytes_ += more_bytes;
  largest_bytes_ = std::max(largest_bytes_, more_bytes);
}

Result<Admission> Transaction::make_room(std::uint64_t message_bytes) {
  const std::uint64_t bytes = kPublishOverheadBytes + message_bytes;
  if (auto fits = check_size(bytes); !fits) return tl::unexpected(fits.error());
  Memory& memory = sessions_.memory();
  const SteadyTime now = sessions_.now();
  const Admission admission =
      memory.transactions().charge(session_.id(), bytes, held_bytes_ + bytes, memory.is_low());
  if (admission == Admission::admitted) {
    held_bytes_ += bytes;
    grow(bytes);
    waiting_since_.reset();
    is_receiving_ = true;
    if (held_bytes_ >= kLargeTransactionBytes) sessions_.call_by(next_look_, now + kIdleLookEvery);
    return admission;
  }
  if (!waiting_since_) waiting_since_ = now;
  if (admission == Admission::later && now < *waiting_since_ + kTransactionWaitMax) {
    return admission;
  }
  return fail(Fault::exhausted,
              "open transactions together hold as much memory as memory-max allows them; this one "
              "is rolled back, and may be tried again");
}

Result<> Transaction::add(HeldMessage message) {
  is_receiving_ = false;
  active_at_ = sessions_.now();
  return publish(message, broker::Commit::never).map([&](const broker::Published& /*checked*/) {
    messages_.push_back(std::move(message));
  });
}

Result<> Transaction::count_answers() {
  const std::uint64_t bytes = deliveries_.deferred_bytes();
  const std::uint64_t more_bytes = bytes - std::exchange(answer_bytes_, bytes);
  return check_size(more_bytes).map([&] { grow(more_bytes); });
}

void Transaction::check_idle() {
  const SteadyTime now = sessions_.now();
  if (is_receiving_ || owner_.is_held_up()) active_at_ = now;
  if (!sessions_.memory().is_short() || now < active_at_ + kTransactionWaitMax) {
    return sessions_.call_by(next_look_, now + kIdleLookEvery);
  }
  on_idle_({Fault::exhausted,
            "the transaction is idle while publishers wait for the memory that it holds; it is "
            "rolled back, and may be tried again"});
}

Result<broker::Published> Transaction::publish(HeldMessage& message, broker::Commit commit) {
  const amqp::Properties properties = amqp::view_properties(message.properties);
  return publisher_.publish(
      message.exchange,
      {message.routing_key, message.properties, properties, message.body_view(), message.mandatory,
       message.body ? &*message.body : nullptr},
      commit);
}

Result<Admission> Transaction::commit(const OnReturn& on_return) {
  if (!session_.changes().all_made()) return Admission::later;
  if (const Admission admission = messages_.empty() ? Admission::admitted : publisher_.admit();
      admission != Admission::admitted) {
    return admission;
  }
  // First all is checked, and the keys are fetched, so that nothing can stop the commit halfway.
  for (HeldMessage& message : messages_) {
    const auto checked = publish(message, broker::Commit::never);
    if (!checked) return tl::unexpected(checked.error());
    if (checked->deferred) return Admission::later;
  }
  bool refused = false;
  // Each goes as soon as it is stored, so that the transaction is not in memory twice.
  for (; !messages_.empty(); messages_.pop_front()) {
    HeldMessage& message = messages_.front();
    const auto published = publish(message, broker::Commit::always);
    refused |= !published || published->refused;
    if (published && !published->routed && message.mandatory) on_return(message);
  }
  deliveries_.commit_answers();
  session_.changes().note();
  roll_back();
  if (refused) return fail(Fault::invalid, "partial tx completion");
  return Admission::admitted;
}

void Transaction::roll_back() {
  deliveries_.defer_answers();
  messages_.clear();
  next_look_.unlink();
  waiting_since_.reset();
  is_receiving_ = false;
  bytes_ = largest_bytes_ = answer_bytes_ = 0;
  if (held_bytes_ == 0) return;
  sessions_.memory().transactions().release(session_.id(), std::exchange(held_bytes_, 0));
  sessions_.ask_for_turn();
}

}  // namespace waybill::session
