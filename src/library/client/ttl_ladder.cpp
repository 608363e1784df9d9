#include "library/client/ttl_ladder.h"

#include <fmt/core.h>

#include "library/client/convert.h"
#include "wire/amqp091/names.h"

namespace waybill::client {
namespace {

constexpr std::string_view kStepHeaderPrefix = "waybill-delay-";
constexpr const char* kTargetHeader = "waybill-delay-to";

/// One decimal place of a delay.
struct Place {
  std::size_t index = 0;
  std::int32_t digit = 0;
  std::int64_t stay_ms = 0;

  // A headers exchange ignores names that start with "x-".
  [[nodiscard]] std::string header() const { return fmt::format("{}{}", kStepHeaderPrefix, index); }
  [[nodiscard]] std::string exchange() const { return fmt::format("waybill.delay.{}", index); }
  [[nodiscard]] std::string next_exchange() const {
    return index == 0 ? TtlLadder::kDueExchange : Place{index - 1}.exchange();
  }
};

/// From the units up.
std::vector<Place> places_of(std::chrono::milliseconds delay) {
  std::vector<Place> places;
  for (std::int64_t unit = 1; unit <= delay.count(); unit *= 10) {
    const auto digit = static_cast<std::int32_t>(delay.count() / unit % 10);
    places.push_back({places.size(), digit, digit * unit});
  }
  return places;
}

std::string due_queue_name(std::string_view exchange, std::string_view routing_key) {
  return exchange.empty() ? fmt::format("waybill.due.queue.{}", routing_key)
                          : fmt::format("waybill.due.exchange.{}", exchange);
}

Queue passing_queue(std::string name, std::int64_t ttl_ms, std::string next_exchange) {
  Queue queue{.name = std::move(name), .quorum = true};
  queue.arguments.set(amqp::argument::kMessageTtl, ttl_ms);
  queue.arguments.set(amqp::argument::kDeadLetterExchange, std::move(next_exchange));
  queue.arguments.set(amqp::argument::kDeadLetterStrategy, "at-least-once");
  queue.arguments.set(amqp::argument::kOverflow, "reject-publish");
  return queue;
}

void add_place_steps(std::vector<Declaration>& steps, const Place& place) {
  amqp::TableBuilder zero;
  zero.add(place.header(), std::int64_t{0});
  steps.push_back(declaration_of(Exchange{place.exchange(), "headers"}));
  steps.push_back(request_of(amqp::ExchangeBind{
      .destination = place.next_exchange(), .source = place.exchange(), .arguments = zero.view()}));
}

void add_stay_steps(std::vector<Declaration>& steps, const Place& place) {
  const std::string name = fmt::format("waybill.delay.{}ms", place.stay_ms);
  steps.push_back(declaration_of(passing_queue(name, place.stay_ms, place.next_exchange())));
  steps.push_back(
      declaration_of(Binding{place.exchange(), name, "", {{place.header(), place.digit}}}));
}

bool is_passing_queue(std::optional<amqp::Value> name) {
  const std::string_view text = name.value_or(amqp::Value{}).as_string().value_or("");
  return text.starts_with("waybill.delay.") || text.starts_with("waybill.due.");
}

}  // namespace

void add_without_delay_traces(amqp::TableBuilder& builder, amqp::Table headers) {
  for (const amqp::Field field : headers) {
    if (field.name == amqp::header::kDeath && field.value.as_array()) {
      // A broker takes a message that names one of these queues here for a cycle, and drops it.
      amqp::ArrayBuilder others;
      for (const amqp::Value death : amqp::Array(field.value.raw)) {
        if (!is_passing_queue(death.as_table().value_or(amqp::Table()).find("queue"))) {
          others.add(death);
        }
      }
      if (!others.empty()) {
        builder.add(field.name, others.view());
      }
    } else if (!field.name.starts_with(kStepHeaderPrefix) &&
               !(field.name.starts_with("x-first-death-") &&
                 is_passing_queue(headers.find(amqp::header::kFirstDeathQueue))) &&
               !(field.name.starts_with("x-last-death-") &&
                 is_passing_queue(headers.find(amqp::header::kLastDeathQueue)))) {
      builder.add(field);
    }
  }
}

std::vector<Declaration> TtlLadder::missing_for(const Trip& trip) const {
  std::vector<Declaration> steps;
  if (!due_queues_.contains(due_queue_name(trip.exchange, trip.routing_key))) {
    add_last_leg_steps(steps, trip);
  }
  for (const Place& place : places_of(trip.delay)) {
    if (place.index >= places_) {
      add_place_steps(steps, place);
    }
    if (place.digit != 0 && !stays_.contains(place.stay_ms)) {
      add_stay_steps(steps, place);
    }
  }
  if (!steps.empty()) {
    steps.insert(
        steps.begin(),
        trip.exchange.empty()
            ? request_of(amqp::QueueDeclare{.queue = trip.routing_key, .passive = true})
            : request_of(amqp::ExchangeDeclare{.exchange = trip.exchange, .passive = true}));
  }
  return steps;
}

void TtlLadder::note_declared(const Trip& trip) {
  due_queues_.insert(due_queue_name(trip.exchange, trip.routing_key));
  for (const Place& place : places_of(trip.delay)) {
    stays_.insert(place.stay_ms);
    places_ = std::max(places_, place.index + 1);
  }
}

void TtlLadder::add_last_leg_steps(std::vector<Declaration>& steps, const Trip& trip) {
  Queue due =
      passing_queue(due_queue_name(trip.exchange, trip.routing_key), 0, std::string(trip.exchange));
  require_short("with its prefix 'waybill.due', the name of the delay's target", due.name);
  if (trip.exchange.empty()) {
    due.arguments.set(amqp::argument::kDeadLetterRoutingKey, std::string(trip.routing_key));
  }
  steps.push_back(declaration_of(Exchange{kDueExchange, "headers"}));
  steps.push_back(declaration_of(due));
  steps.push_back(declaration_of(Binding{kDueExchange, due.name, "", {{kTargetHeader, due.name}}}));
}

void TtlLadder::add_last_leg_header(amqp::TableBuilder& builder, const Trip& trip) {
  builder.add(kTargetHeader, std::string_view(due_queue_name(trip.exchange, trip.routing_key)));
}

std::string TtlLadder::entrance(std::chrono::milliseconds delay) {
  return places_of(delay).back().exchange();
}

void TtlLadder::add_step_headers(amqp::TableBuilder& builder, const Trip& trip) {
  add_last_leg_header(builder, trip);
  for (const Place& place : places_of(trip.delay)) {
    builder.add(place.header(), std::int64_t{place.digit});
  }
}

}  // namespace waybill::client
