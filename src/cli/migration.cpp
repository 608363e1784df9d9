#include "cli/migration.h"

#include <fmt/core.h>

#include <vector>

#include "library/client/convert.h"
#include "library/client/topology.h"
#include "wire/amqp091/names.h"

namespace waybill::cli {
namespace {

constexpr std::chrono::milliseconds kMigrationIdleCheck{250};

/// Each holds up to a window of messages that stay, and takes a channel.
constexpr std::size_t kSubscriptionsPerQueueMax = 256;

QueueStatus ask_once(client::Session& session, client::Declaration request) {
  return session.topology().declare(std::move(request), client::Topology::Repeat::no);
}

std::optional<std::uint32_t> ready_in(client::Session& session, const std::string& queue) {
  client::require_short("a queue's name", queue);
  try {
    const amqp::QueueDeclare passive{.queue = queue, .passive = true};
    return ask_once(session, client::request_of(passive)).messages;
  } catch (const Error& error) {
    if (error.code() != static_cast<int>(amqp::ReplyCode::not_found)) {
      throw;
    }
    return std::nullopt;
  }
}

/// RabbitMQ counts every return. At the delivery limit it would dead-letter the message at once,
/// and a timer had better fire late than early.
bool survives_return(const Holding& queue, amqp::Table headers) {
  const auto count = headers.find(amqp::header::kDeliveryCount).value_or(amqp::Value());
  const bool is_counted = !headers.find(amqp::kTtlLeftName);
  return !is_counted || !queue.delivery_limit ||
         count.as_integer().value_or(0) < *queue.delivery_limit;
}

}  // namespace

Migration::Migration(const std::string& from, const std::string& to, std::uint16_t window,
                     std::stop_token stop)
    : source_(from, {.name = "waybill migrate"}),
      target_(to, {.name = "waybill migrate"}),
      target_user_(client::parse_addresses(to, {})[0].url.user),
      window_(window),
      stop_(std::move(stop)),
      publisher_(std::make_shared<client::PublishChannel>(target_, PublisherOptions{})) {
  target_.attach(publisher_);
}

std::optional<std::uint32_t> Migration::ready_in_source(const std::string& queue) {
  return ready_in(source_, queue);
}

bool Migration::is_source(const std::function<bool(const std::string&)>& has_queue) {
  const std::string probe = "waybill.migrate." + unique_id();
  try {
    ask_once(source_, client::request_of(amqp::QueueDeclare{.queue = probe, .exclusive = true}));
  } catch (const Error& error) {
    if (error.code() != static_cast<int>(amqp::ReplyCode::access_refused)) {
      throw;
    }
    return true;  // A user that may only read has to be taken at its word.
  }
  const bool seen = has_queue(probe);
  ask_once(source_, client::request_of(amqp::QueueDelete{.queue = probe}));
  return seen;
}

bool Migration::target_has(const std::string& queue) {
  try {
    return ready_in(target_, queue).has_value();
  } catch (const Error& error) {
    throw Error(fmt::format("the target says: {}", error.what()));
  }
}

Carried Migration::move(const Holding& queue) {
  // Through an exchange of its own, a message keeps the routing key that dead-lettering uses.
  Job job{queue, "waybill.migrate." + unique_id(),
          ended() ? 0 : ready_in_source(queue.name).value_or(0)};
  if (job.to_take == 0) {
    return {};
  }
  ask_once(target_, client::declaration_of(Exchange{job.exchange, "fanout", false}));
  ask_once(target_, client::declaration_of(waybill::Binding{job.exchange, queue.name}));
  moved_ = 0;
  carry(job);
  if (target_.connected()) {
    ask_once(target_, client::request_of(amqp::ExchangeDelete{job.exchange}));
  }
  job.carried.moved = moved_;
  return job.carried;
}

/// Messages that stay are held to the end, since one that was given back would come again at once.
void Migration::carry(Job& job) {
  std::vector<Subscription> consumers;
  for (bool more = true; more && job.to_take > 0 && consumers.size() < kSubscriptionsPerQueueMax;) {
    const ConsumerOptions options{.prefetch = window_,
                                  .limit = job.to_take,
                                  .arguments = {{std::string(amqp::kMovingName), true}}};
    const Subscription consumer = consumers.emplace_back(
        std::make_shared<client::ConsumeChannel>(source_, job.queue.name, options));
    consumer->start();
    more = drain(job, consumer);
    consumer->stop_taking();
  }
  publisher_->flush();
  for (const Subscription& consumer : consumers) {
    consumer->finish();
  }
}

bool Migration::drain(Job& job, const Subscription& consumer) {
  client::Time last_taken = client::Clock::now();
  std::uint16_t held = 0;
  while (job.to_take > 0 && held < window_ && !ended()) {
    if (auto envelope = consumer->take(client::Clock::now() + kMigrationIdleCheck)) {
      held += forward(job, *envelope, consumer) ? 0 : 1;
      last_taken = client::Clock::now();
      --job.to_take;
    } else if (publisher_->flush(); client::Clock::now() > last_taken + client::kAnswerTimeout) {
      break;
    } else if (source_.connected() && ready_in_source(job.queue.name).value_or(0) == 0 &&
               client::Clock::now() > last_taken + std::chrono::seconds{2}) {
      break;  // The rest has expired, or gone to another consumer.
    }
  }
  job.carried.left_to_fire += held;
  return held == window_;
}

bool Migration::forward(Job& job, const client::Envelope& envelope, const Subscription& consumer) {
  client::Draft draft{job.exchange, envelope.routing_key,
                      amqp::view_properties(envelope.properties), envelope.body};
  const amqp::Table given = draft.properties.headers.value_or(amqp::Table());
  if (draft.properties.expiration && job.queue.dead_letters && survives_return(job.queue, given)) {
    return false;
  }
  std::string expiration;
  if (draft.properties.expiration || job.queue.has_ttl) {
    const auto header = given.find(amqp::kTtlLeftName);
    if (const auto left = header ? header->as_integer() : std::nullopt; left >= 0) {
      draft.properties.expiration = expiration = std::to_string(*left);
    } else {
      ++job.carried.ttl_restarted;
    }
  }
  headers_.clear();
  // Copies of one publish in several queues share an id, and all but one would be dropped. A delay
  // would make a message that is ready wait again.
  headers_.add_all_except(given, amqp::header::kPublishId, amqp::header::kDeliveryCount,
                          amqp::header::kDeliveryDelay, amqp::kTtlLeftName);
  if (auto& user = draft.properties.user_id; user && user != target_user_) {
    headers_.add(amqp::header::kOriginalUserId, *std::exchange(user, std::nullopt));
  }
  if (target_.has_extensions()) {
    headers_.add(amqp::kMovingName, true);
  }
  publisher_->add_publish_id(headers_);
  draft.properties.headers = headers_.view();
  publisher_->submit(
      draft, [this, consumer, tag = envelope.tag, epoch = envelope.epoch](const Outcome& outcome) {
        if (outcome.confirmed()) {
          consumer->answer({.tag = tag, .epoch = epoch}, Verdict::done);
          ++moved_;
        } else if (!failed_.exchange(true)) {
          failure_ = outcome.reason;
        }
      });
  return true;
}

}  // namespace waybill::cli
