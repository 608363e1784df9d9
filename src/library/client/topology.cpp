#include "library/client/topology.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "base/text.h"
#include "library/client/convert.h"
#include "library/client/session.h"
#include "wire/amqp091/names.h"

namespace waybill::client {
namespace {

std::string encode_arguments(const Table& arguments) {
  amqp::TableBuilder builder;
  add_fields(builder, arguments);
  return builder.release();
}

std::string queue_frame(const Queue& queue, const Table& arguments) {
  return request_of(amqp::QueueDeclare{.queue = queue.name,
                                       .durable = queue.durable,
                                       .exclusive = !queue.durable,
                                       .arguments = amqp::Table(encode_arguments(arguments))})
      .frame;
}

std::string schedule_of(const std::vector<std::chrono::milliseconds>& waits) {
  std::string schedule;
  for (const auto wait : waits) {
    schedule += fmt::format("{}{}ms", schedule.empty() ? "" : ",", wait.count());
  }
  return schedule;
}

Value argument_of(std::int64_t count) { return count; }
Value argument_of(std::chrono::milliseconds span) { return std::int64_t{span.count()}; }
Value argument_of(Rate rate) { return fmt::format("{}/{}ms", rate.count, rate.per.count()); }
Value argument_of(GroupOptions::OnPark on_park) {
  return on_park == GroupOptions::OnPark::hold ? "hold" : "continue";
}

/// The broker judges the values, and names one that is wrong.
Table arguments_of(const GroupOptions& groups, const PaceOptions& pace) {
  Table arguments;
  const auto set_if_given = [&arguments](std::string_view name, const auto& value) {
    if (value) {
      arguments.set(name, argument_of(*value));
    }
  };
  if (!groups.by.empty()) {
    arguments.set(amqp::argument::kGroupBy, groups.by);
  }
  set_if_given(amqp::argument::kGroupConcurrency, groups.concurrency);
  set_if_given(amqp::argument::kGroupOnPark, groups.on_park);
  set_if_given(amqp::argument::kGroupRate, groups.rate);
  set_if_given(amqp::argument::kDeliveryRate, pace.rate);
  set_if_given(amqp::argument::kDeliveryBurst, pace.burst);
  set_if_given(amqp::argument::kMaxInFlight, pace.max_in_flight);
  set_if_given(amqp::argument::kBreakerFailures, pace.breaker_failures);
  set_if_given(amqp::argument::kBreakerWait, pace.breaker_wait);
  return arguments;
}

/// The traits that the queue has on Waybill, given these arguments.
QueueTraits traits_from(const Queue& queue, const Table& arguments) {
  QueueTraits traits{.retry_waits = queue.retry_waits,
                     .dead_letters = arguments.find(amqp::argument::kDeadLetterExchange) != nullptr,
                     .temporary = !queue.durable};
  const auto* queue_type = arguments.get<std::string>(amqp::argument::kQueueType);
  traits.quorum = queue_type != nullptr && *queue_type == "quorum";
  traits.parks_in_place = arguments.find(amqp::argument::kGroupBy) != nullptr ||
                          arguments.find(amqp::argument::kBreakerFailures) != nullptr;
  if (const auto* schedule = arguments.get<std::string>(amqp::argument::kRetrySchedule)) {
    traits.retry_limit = std::ranges::count(*schedule, ',') + 1;
  } else if (arguments.find(amqp::argument::kDelayedRetryMin) != nullptr) {
    traits.retry_limit = kRetryLimitDefault;
  }
  const auto* type = arguments.get<std::string>(amqp::argument::kDelayedRetryType);
  traits.broker_retries =
      traits.retry_limit && (type == nullptr || *type == "all" || *type == "failed");
  if (const auto* limit = arguments.get<std::int64_t>(amqp::argument::kDeliveryLimit)) {
    traits.retry_limit = *limit;
  }
  return traits;
}

}  // namespace

Declaration declaration_of(const Exchange& exchange) {
  require_short("an exchange's name", exchange.name);
  require_short("an exchange's type", exchange.type);
  return request_of(
      amqp::ExchangeDeclare{.exchange = exchange.name,
                            .type = exchange.type,
                            .durable = exchange.durable,
                            .arguments = amqp::Table(encode_arguments(exchange.arguments))});
}

Declaration declaration_of(const Queue& queue) {
  require_short("a queue's name", queue.name);
  if (queue.name.empty()) {
    throw std::invalid_argument("a queue needs a name; unique_id() makes one");
  }
  Table arguments = queue.arguments;
  if (queue.quorum) {
    arguments.set(amqp::argument::kQueueType, "quorum");
  }
  const Table newer = arguments_of(queue.groups, queue.pace);
  for (const auto& [name, value] : newer) {
    arguments.set(name, value);
  }
  Declaration declaration{.frame = queue_frame(queue, arguments),
                          .queue = queue.name,
                          .newer_argument = newer.empty() ? "" : newer.begin()->first};
  if (!queue.retry_waits.empty()) {
    arguments.set(amqp::argument::kRetrySchedule, schedule_of(queue.retry_waits));
    declaration.frame_with_extensions = queue_frame(queue, arguments);
  }
  if (queue.keep_existing) {
    declaration.frame_if_different =
        request_of(amqp::QueueDeclare{.queue = queue.name, .passive = true}).frame;
  }
  declaration.traits = traits_from(queue, arguments);
  return declaration;
}

Declaration declaration_of(const Binding& binding) {
  require_short("an exchange's name", binding.exchange);
  require_short("a queue's name", binding.queue);
  require_short("a routing key", binding.routing_key);
  return request_of(amqp::QueueBind{.queue = binding.queue,
                                    .exchange = binding.exchange,
                                    .routing_key = binding.routing_key,
                                    .arguments = amqp::Table(encode_arguments(binding.arguments))});
}

QueueStatus Topology::declare(Declaration declaration, Repeat repeat) {
  session_.require_may_block();
  const auto promise = std::make_shared<std::promise<Answer>>();
  session_.post([=, this] {
    request({declaration}, [=, this](const Answer& answer) {
      const auto is_same = [&](const Declaration& known) {
        return known.frame == declaration.frame;
      };
      if (!answer.error && repeat == Repeat::after_reconnect &&
          std::ranges::none_of(remembered_, is_same)) {
        remembered_.push_back(declaration);
      }
      promise->set_value(answer);
    });
  });
  const Answer answer = promise->get_future().get();
  if (answer.error) {
    throw Error(*answer.error);
  }
  return answer.status;
}

void Topology::request(std::vector<Declaration> steps, OnAnswer on_answer) {
  waiting_.push_back({std::move(steps), std::move(on_answer), Clock::now() + kAnswerTimeout});
  session_.wake();
}

void Topology::declare_again() {
  std::erase_if(waiting_, [](const Request& request) { return request.repeated; });
  refused_.clear();
  if (current_ && current_->repeated) {
    current_->on_answer = nullptr;
  }
  restoring_ = remembered_.size();
  for (auto known = remembered_.rbegin(); known != remembered_.rend(); ++known) {
    repeat(*known, true);
  }
  session_.wake();
}

/// Goes to the front, because what is waiting may depend on it.
void Topology::repeat(const Declaration& declaration, bool first_try) {
  auto on_answer = [=, this](const Answer& answer) {
    restoring_ -= first_try ? 1 : 0;
    if (answer.error) {
      if (first_try) {
        session_.log(fmt::format("cannot declare again, for now: {}", answer.error->what()));
      }
      refused_.push_back(declaration);
      retry_at_ = after(Clock::now(), session_.options().reconnect_wait_max);
    }
  };
  waiting_.push_front(
      {.steps = {declaration}, .on_answer = std::move(on_answer), .repeated = true});
}

QueueTraits Topology::traits_of(const std::string& queue) const {
  const auto found = traits_.find(queue);
  return found == traits_.end() ? QueueTraits{} : found->second;
}

Time Topology::work(Time now) {
  if (!refused_.empty() && now >= retry_at_) {
    for (; !refused_.empty(); refused_.pop_back()) {
      repeat(refused_.back(), false);
    }
  }
  const Time next = expire(now);
  while (is_open() && !current_ && !waiting_.empty()) {
    current_ = std::move(waiting_.front());
    waiting_.pop_front();
    send_current();
  }
  return refused_.empty() ? next : std::min(next, retry_at_);
}

void Topology::send_current() {
  const Declaration& step = current_->steps[current_->answer.step];
  if (!step.newer_argument.empty() && !session_.has_failure_notes()) {
    fail_current(
        Error(printable(fmt::format("queue '{}' needs Waybill 0.2: this broker would ignore {}",
                                    step.queue, step.newer_argument)),
              static_cast<int>(amqp::ReplyCode::not_implemented)));
    return;
  }
  const bool extended = session_.has_extensions() && !step.frame_with_extensions.empty();
  out().append(current_->different ? step.frame_if_different
               : extended          ? step.frame_with_extensions
                                   : step.frame);
}

Time Topology::expire(Time now) {
  std::vector<OnAnswer> late;
  Time next = kNever;
  const auto examine = [&](Request& request) {
    if (request.deadline > now) {
      next = std::min(next, request.deadline);
    } else if (request.on_answer) {
      late.push_back(std::exchange(request.on_answer, nullptr));
    }
  };
  if (current_) {
    examine(*current_);
  }
  std::ranges::for_each(waiting_, examine);
  std::erase_if(waiting_, [](const Request& request) { return !request.on_answer; });
  for (const OnAnswer& on_answer : late) {
    on_answer({.error = Error(printable(session_.trouble()))});
  }
  return next;
}

void Topology::on_method(amqp::MethodId id, std::string_view payload) {
  if (!current_) {
    return;
  }
  const Declaration& step = current_->steps[current_->answer.step];
  if (id == amqp::QueueDeclareOk::kId) {
    const auto ok = expect(amqp::decode<amqp::QueueDeclareOk>(payload));
    current_->answer.status = {ok.message_count, ok.consumer_count};
  }
  if (!step.queue.empty()) {
    QueueTraits& traits = traits_[step.queue] = step.traits;
    traits.broker_retries &= session_.has_extensions() && !current_->different;
    traits.dead_letters &= !current_->different;
  }
  current_->different.reset();
  if (++current_->answer.step == current_->steps.size()) {
    finish_current();
  } else {
    waiting_.push_front(*std::exchange(current_, std::nullopt));
  }
}

void Topology::on_close(const Closure& closure) {
  if (!current_) {
    return;
  }
  const Declaration& step = current_->steps[current_->answer.step];
  // The id follows the frame's header. Another channel may be what cost the connection.
  const bool blamed =
      !closure.whole_connection ||
      closure.failed_method == amqp::peek_method_id(step.frame.substr(amqp::kFrameHeaderSize));
  const bool different = closure.code == static_cast<int>(amqp::ReplyCode::precondition_failed) &&
                         !step.frame_if_different.empty() && !current_->different;
  if (closure.code == 0 || !blamed || different) {
    current_->different = different ? std::optional(closure) : std::nullopt;
    waiting_.push_front(*std::exchange(current_, std::nullopt));
    return;
  }
  // If the queue turns out not to exist, the first refusal was about its arguments.
  const Closure cause = current_->different.value_or(closure);
  fail_current(Error(printable(cause.reason), cause.code));
}

void Topology::fail_current(const Error& error) {
  const auto found = traits_.find(current_->steps[current_->answer.step].queue);
  if (current_->repeated && found != traits_.end()) {
    found->second.broker_retries = found->second.dead_letters = false;
  }
  current_->answer.error = error;
  finish_current();
}

void Topology::finish_current() {
  const Request done = *std::exchange(current_, std::nullopt);
  if (done.on_answer) {
    done.on_answer(done.answer);
  }
}

}  // namespace waybill::client
