#include "library/client/retrier.h"

#include <algorithm>
#include <limits>
#include <stdexcept>

#include "base/text.h"
#include "library/client/publish_channel.h"
#include "library/client/session.h"
#include "library/client/ttl_ladder.h"
#include "wire/amqp091/names.h"

namespace waybill::client {
namespace {

constexpr std::string_view kRetryExchangePrefix = "waybill.retry.";

/// Zero if the message has no such header.
std::int64_t count_in(const Envelope& envelope, std::string_view header) {
  const auto headers = amqp::view_properties(envelope.properties).headers.value_or(amqp::Table());
  const auto count = headers.find(header).value_or(amqp::Value{}).as_integer().value_or(0);
  return std::clamp<std::int64_t>(count, 0, std::numeric_limits<int>::max());
}

}  // namespace

std::string_view first_exchange_of(const Envelope& envelope) {
  if (!envelope.exchange.starts_with(kRetryExchangePrefix)) {
    return envelope.exchange;
  }
  const auto headers = amqp::view_properties(envelope.properties).headers.value_or(amqp::Table());
  return headers.find(amqp::header::kFirstExchange)
      .value_or(amqp::Value{})
      .as_string()
      .value_or("");
}

Retrier::Retrier(Session& session, std::string queue, std::vector<std::chrono::milliseconds> waits)
    : session_(session),
      queue_(std::move(queue)),
      retry_exchange_(std::string(kRetryExchangePrefix) + queue_),
      parked_queue_(queue_ + ".parked"),
      default_waits_(std::move(waits)) {}

void Retrier::refresh() {
  retry_queues_declared_ = false;
  traits_ = session_.topology().traits_of(queue_);
  if (traits_.retry_waits.empty()) {
    traits_.retry_waits = default_waits_;
  }
  if (!traits_.retry_limit) {
    traits_.retry_limit = traits_.retry_waits.size();
    if (traits_.quorum && session_.has_failure_notes()) {
      traits_.retry_limit = std::min(*traits_.retry_limit, kRetryLimitDefault);
    }
  }
}

void Retrier::count(Envelope& envelope) const {
  // A count on a message that came by any other way is that of another queue.
  std::int64_t failures = 0;
  if (envelope.redelivered && (traits_.broker_retries || session_.has_failure_notes())) {
    failures += count_in(envelope, amqp::header::kDeliveryCount);
  }
  if (!traits_.broker_retries && envelope.exchange == retry_exchange_) {
    failures += count_in(envelope, amqp::header::kFailures);
  }
  set_attempt(envelope, failures);
}

void Retrier::set_attempt(Envelope& envelope, std::int64_t failures) const {
  failures = std::clamp<std::int64_t>(failures, 0, std::numeric_limits<int>::max() - 1);
  envelope.attempt = static_cast<int>(failures) + 1;
  envelope.last_attempt = *traits_.retry_limit >= 0 && failures >= *traits_.retry_limit;
}

std::chrono::milliseconds Retrier::wait_after(const Envelope& failed) const {
  const auto& waits = traits_.retry_waits;
  const auto attempt = static_cast<std::size_t>(failed.attempt);
  const auto usual =
      waits.empty() ? std::chrono::seconds{1} : waits[std::min(attempt, waits.size()) - 1];
  return std::clamp<std::chrono::milliseconds>(failed.note.retry_after.value_or(usual), {},
                                               kDelayMax);
}

void Retrier::copy(std::shared_ptr<const Envelope> failed, OnOutcome on_outcome) {
  OnOutcome redeclare_on_failure = [this, on_outcome](const Outcome& outcome) {
    retry_queues_declared_ &= outcome.confirmed();
    on_outcome(outcome);
  };
  if (retry_queues_declared_ && !failed->last_attempt) {
    publish_copy(*failed, std::move(redeclare_on_failure));
    return;
  }
  try {
    session_.topology().request(steps_for(*failed), [=, this](const Topology::Answer& answer) {
      if (answer.error) {
        on_outcome({.reason = answer.error->what()});
        return;
      }
      retry_queues_declared_ |= !failed->last_attempt;
      publish_copy(*failed, redeclare_on_failure);
    });
  } catch (const std::invalid_argument& error) {
    on_outcome({.reason = error.what()});
  }
}

std::vector<Declaration> Retrier::steps_for(const Envelope& failed) const {
  const bool extensions = session_.has_extensions();
  if (failed.last_attempt) {
    return {
        declaration_of(Queue{.name = parked_queue_, .quorum = !extensions, .keep_existing = true})};
  }
  std::vector<Declaration> steps{declaration_of(Exchange{retry_exchange_, "fanout"}),
                                 declaration_of(Binding{retry_exchange_, queue_})};
  if (extensions) {
    TtlLadder::add_last_leg_steps(steps, {retry_exchange_});
  }
  return steps;
}

void Retrier::publish_copy(const Envelope& failed, OnOutcome on_outcome) {
  if (retired_) {
    on_outcome({.reason = "the consumer has stopped"});
    return;
  }
  if (!publisher_) {
    // After a lost connection the original comes back, so the copy is not sent again.
    publisher_ = std::make_shared<PublishChannel>(session_, PublisherOptions{.resend = false});
    session_.attach(publisher_);
  }
  Draft draft{.properties = amqp::view_properties(failed.properties), .body = failed.body};
  amqp::TableBuilder untraced;
  add_without_delay_traces(untraced, draft.properties.headers.value_or(amqp::Table()));
  amqp::TableBuilder headers;
  headers.add_all_except(untraced.view(), "CC", amqp::header::kFailures,
                         amqp::header::kFirstExchange, amqp::header::kFirstRoutingKey,
                         amqp::header::kDeliveryCount, amqp::header::kPublishId,
                         amqp::header::kDeliveryDelay, amqp::header::kDeliveryTime,
                         amqp::header::kScheduleKey, amqp::header::kScheduleCancel);
  headers.add(amqp::header::kFirstExchange, first_exchange_of(failed));
  if (failed.last_attempt) {
    draft.routing_key = parked_queue_;
    headers.add(amqp::header::kFirstRoutingKey, std::string_view(failed.routing_key));
  } else {
    draft.routing_key = failed.routing_key;
    draft.exchange = retry_exchange_;
    draft.delay = wait_after(failed);
    headers.add(amqp::header::kFailures, std::int64_t{failed.attempt});
    headers.add(amqp::header::kDeliveryDelay, std::int64_t{draft.delay->count()});
    if (session_.has_extensions()) {
      // Published straight back, the copy could be dropped as a duplicate. A dead letter never is.
      draft.exchange = TtlLadder::kDueExchange;
      TtlLadder::add_last_leg_header(headers, {retry_exchange_});
    }
  }
  draft.properties.expiration.reset();
  draft.properties.user_id.reset();  // A broker accepts only the publisher's own.
  draft.properties.delivery_mode = amqp::kDeliveryModePersistent;
  add_error(failed.note.error, headers, draft);
  publisher_->submit(draft, std::move(on_outcome));
}

void Retrier::add_error(std::string_view error, amqp::TableBuilder& headers, Draft& draft) const {
  // Enough for the header's name, and for those that a delay or a dead-lettering adds on the way.
  constexpr std::size_t kSpareBytes = 2 << 10;
  if (const FrameSocket* socket = session_.socket(); socket != nullptr && !error.empty()) {
    const std::string given = headers.release();
    headers.add_all_except(amqp::Table(given), amqp::header::kLastError);
    draft.properties.headers = headers.view();
    const std::size_t used = amqp::encode_properties(draft.properties).size() + kSpareBytes;
    if (used < socket->properties_max()) {
      headers.add(amqp::header::kLastError,
                  whole_characters(error, socket->properties_max() - used));
    }
  }
  draft.properties.headers = headers.view();
}

void Retrier::retire() {
  retired_ = true;
  // Letting go also breaks the cycle through the callbacks of copies that are still unanswered.
  if (const auto publisher = std::exchange(publisher_, nullptr)) {
    publisher->retire();
  }
}

}  // namespace waybill::client
