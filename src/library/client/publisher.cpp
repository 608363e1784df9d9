#include "waybill/publisher.h"

#include <stdexcept>

#include "library/client/convert.h"
#include "library/client/publish_channel.h"
#include "library/client/session.h"
#include "wire/amqp091/names.h"

namespace waybill {
namespace {

/// What a call adds to its message.
struct Timing {
  std::optional<std::chrono::milliseconds> delay;
  std::optional<std::int64_t> epoch_ms;
  const Cron* cron = nullptr;
  bool cancel = false;
};

void add_headers(amqp::TableBuilder& headers, const Message& message, const Timing& timing) {
  client::add_fields(headers, message.headers);
  if (timing.delay && !headers.empty()) {  // It may be a delivery that was delayed before.
    const std::string given = headers.release();
    headers.add_all_except(amqp::Table(given), amqp::header::kDeliveryDelay,
                           amqp::header::kDeliveryTime);
  }
  if (timing.cron != nullptr) {
    const std::string given = headers.release();
    headers.add_all_except(amqp::Table(given), amqp::header::kDeliveryDelay,
                           amqp::header::kDeliveryTime, amqp::header::kExchangeDelay,
                           amqp::header::kScheduleCron, amqp::header::kScheduleZone);
    headers.add(amqp::header::kScheduleCron, std::string_view(timing.cron->expression));
    if (!timing.cron->zone.empty()) {
      headers.add(amqp::header::kScheduleZone, std::string_view(timing.cron->zone));
    }
  } else if (timing.epoch_ms) {
    headers.add(amqp::header::kDeliveryTime, *timing.epoch_ms);
  } else if (timing.delay) {
    headers.add(amqp::header::kDeliveryDelay, std::int64_t{timing.delay->count()});
  }
  if (!message.schedule_key.empty()) {
    headers.add(amqp::header::kScheduleKey, std::string_view(message.schedule_key));
  }
  if (timing.cancel) {
    headers.add(amqp::header::kScheduleCancel, true);
  }
}

void submit(client::PublishChannel& channel, const Message& message, const Timing& timing,
            OnOutcome on_outcome) {
  thread_local amqp::TableBuilder headers;
  headers.clear();
  client::Draft draft{.exchange = message.exchange,
                      .routing_key = message.routing_key,
                      .body = message.body,
                      .mandatory = message.mandatory,
                      .delay = timing.delay};
  try {
    client::require_short("the exchange's name", message.exchange);
    client::require_short("the routing key", message.routing_key);
    if (timing.delay > client::kDelayMax) {
      throw std::invalid_argument("a delay may be at most 3652 days");
    }
    if (timing.cancel && message.schedule_key.empty()) {
      throw std::invalid_argument("a cancel needs a schedule_key");
    }
    if (timing.cron != nullptr && message.schedule_key.empty()) {
      throw std::invalid_argument("a recurring message needs a schedule_key");
    }
    draft.properties = client::view_of(message);
    add_headers(headers, message, timing);
  } catch (const std::invalid_argument& error) {
    channel.refuse(client::refusal(amqp::ReplyCode::precondition_failed, error.what()),
                   std::move(on_outcome));
    return;
  }
  channel.add_publish_id(headers);
  if (!headers.empty()) {
    draft.properties.headers = headers.view();
  }
  channel.submit(draft, std::move(on_outcome));
}

template <typename Start>
Outcome await_outcome(const client::Session& session, const Start& start) {
  session.require_may_block();
  const auto promise = std::make_shared<std::promise<Outcome>>();
  start([promise](const Outcome& outcome) { promise->set_value(outcome); });
  return promise->get_future().get();
}

}  // namespace

Publisher::Publisher(Connection& connection, PublisherOptions options)
    : session_(connection.session_),
      channel_(std::make_shared<client::PublishChannel>(*session_, options)) {
  session_->attach(channel_);
}

Publisher::~Publisher() {
  channel_->drain();
  session_->post([channel = channel_] { channel->retire(); });
}

void Publisher::publish(const Message& message, OnOutcome on_outcome) {
  submit(*channel_, message, {}, std::move(on_outcome));
}

void Publisher::publish_after(std::chrono::milliseconds delay, const Message& message,
                              OnOutcome on_outcome) {
  submit(*channel_, message, {.delay = delay}, std::move(on_outcome));
}

void Publisher::publish_at(std::chrono::system_clock::time_point time, const Message& message,
                           OnOutcome on_outcome) {
  using std::chrono::milliseconds;
  const auto due = std::chrono::ceil<milliseconds>(time);
  const auto now = std::chrono::floor<milliseconds>(std::chrono::system_clock::now());
  submit(*channel_, message, {.delay = due - now, .epoch_ms = due.time_since_epoch().count()},
         std::move(on_outcome));
}

void Publisher::publish_recurring(const Cron& cron, const Message& message, OnOutcome on_outcome) {
  submit(*channel_, message, {.cron = &cron}, std::move(on_outcome));
}

void Publisher::cancel(const Message& held, OnOutcome on_outcome) {
  Message order{.exchange = held.exchange,
                .routing_key = held.routing_key,
                .message_id = held.message_id,
                .headers = held.headers,  // A headers exchange routes by them.
                .schedule_key = held.schedule_key};
  order.headers.erase(amqp::header::kPublishId);  // Or it would pass for a repeat of `held`.
  submit(*channel_, order, {.cancel = true}, std::move(on_outcome));
}

Outcome Publisher::publish(const Message& message) {
  return await_outcome(*session_, [&](OnOutcome done) { publish(message, std::move(done)); });
}

Outcome Publisher::publish_after(std::chrono::milliseconds delay, const Message& message) {
  return await_outcome(*session_,
                       [&](OnOutcome done) { publish_after(delay, message, std::move(done)); });
}

Outcome Publisher::publish_at(std::chrono::system_clock::time_point time, const Message& message) {
  return await_outcome(*session_,
                       [&](OnOutcome done) { publish_at(time, message, std::move(done)); });
}

Outcome Publisher::publish_recurring(const Cron& cron, const Message& message) {
  return await_outcome(*session_,
                       [&](OnOutcome done) { publish_recurring(cron, message, std::move(done)); });
}

Outcome Publisher::cancel(const Message& held) {
  return await_outcome(*session_, [&](OnOutcome done) { cancel(held, std::move(done)); });
}

void Publisher::flush() { channel_->flush(); }

}  // namespace waybill
