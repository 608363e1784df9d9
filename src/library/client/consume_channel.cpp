#include "library/client/consume_channel.h"

#include <fmt/core.h>

#include <stdexcept>

#include "base/text.h"
#include "library/client/convert.h"
#include "library/client/session.h"

namespace waybill::client {
namespace {

constexpr std::string_view kConsumerTag = "waybill";
/// The longest that a verdict waits for others to share its ack.
constexpr std::chrono::milliseconds kGatherTime{1};
constexpr std::chrono::seconds kResubscribeWait{1};

}  // namespace

ConsumeChannel::ConsumeChannel(Session& session, std::string queue, const ConsumerOptions& options)
    : Channel(session),
      queue_(std::move(queue)),
      options_(options),
      retrier_(session, queue_, options.retry_waits),
      deliveries_left_(options.limit == 0 ? UINT64_MAX : options.limit) {
  require_short("a queue's name", queue_);
  if (options.workers < 1 || options.prefetch < 1) {
    throw std::invalid_argument("a consumer's workers and prefetch must be at least 1");
  }
  amqp::TableBuilder arguments;
  add_fields(arguments, options.arguments);
  arguments_ = arguments.release();
}

void ConsumeChannel::start() {
  session_.require_may_block();
  std::future<void> started = started_->get_future();
  start_by_ = Clock::now() + kAnswerTimeout;
  session_.attach(shared_from_this());
  started.get();
}

std::optional<Envelope> ConsumeChannel::take(Time deadline) {
  std::unique_lock lock(mutex_);
  const auto has_news = [this] { return stopped_ || !ready_.empty(); };
  if (!has_ready_.wait_until(lock, deadline, has_news) || stopped_) {
    return std::nullopt;
  }
  std::optional<Envelope> envelope = std::move(ready_.front());
  ready_.pop_front();
  return envelope;
}

void ConsumeChannel::answer(Envelope&& envelope, Verdict verdict) {
  std::unique_lock lock(mutex_);
  if (verdict == Verdict::done) {
    done_.push_back({envelope.tag, envelope.epoch});
  } else {
    setbacks_.push_back({std::move(envelope), verdict});
  }
  const bool urgent =
      collect_at_ == kNever || ready_.empty() || done_.size() * 2 >= options_.prefetch;
  lock.unlock();
  if (urgent) {
    session_.wake();
  }
}

void ConsumeChannel::stop_taking() {
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
  }
  has_ready_.notify_all();
  session_.post([self = shared_from_this()] { self->unsubscribe(); });
}

void ConsumeChannel::finish() {
  session_.require_may_block();
  const auto promise = std::make_shared<std::promise<void>>();
  std::future<void> finished = promise->get_future();
  session_.post([self = shared_from_this(), promise] {
    self->finished_ = std::move(*promise);
    self->finish_by_ = Clock::now() + kAnswerTimeout;
  });
  finished.get();
}

void ConsumeChannel::on_open() {
  retrier_.refresh();
  subscribed_ = deliveries_left_ > 0;
  if (!subscribed_) {
    return;
  }
  prefetch_ =
      static_cast<std::uint16_t>(std::min<std::uint64_t>(options_.prefetch, deliveries_left_));
  replies_left_ = deliveries_left_ - prefetch_;
  send(amqp::BasicQos{.prefetch_count = prefetch_});
  send(amqp::BasicConsume{
      .queue = queue_, .consumer_tag = kConsumerTag, .arguments = amqp::Table(arguments_)});
}

void ConsumeChannel::on_close(const Closure& closure) {
  ++epoch_;
  arrived_.clear();
  held_.clear();
  withheld_.clear();
  unanswered_below_.clear();
  highest_answered_ = ack_through_ = 0;
  {
    const std::lock_guard lock(mutex_);
    ready_.clear();
  }
  const bool refused = closure.code != 0 && (!closure.whole_connection ||
                                             closure.failed_method == amqp::BasicConsume::kId);
  if (started_ && refused) {
    fail_start(Error(printable(closure.reason), closure.code));
  } else if (!closure.whole_connection && refused) {
    reopen_at(Clock::now() + kResubscribeWait);
    if (std::exchange(last_complaint_, closure.reason) != closure.reason) {
      session_.log(fmt::format("will subscribe to '{}' again: {}", queue_, closure.reason));
    }
    if (closure.code == static_cast<int>(amqp::ReplyCode::not_found)) {
      session_.topology().declare_again();
    }
  }
}

void ConsumeChannel::fail_start(const Error& error) {
  std::exchange(started_, std::nullopt)->set_exception(std::make_exception_ptr(error));
  retire();
}

void ConsumeChannel::on_method(amqp::MethodId id, std::string_view payload) {
  if (id == amqp::BasicDeliver::kId) {
    arriving_ = expect(amqp::decode<amqp::BasicDeliver>(payload));
    expect_content(arriving_.exchange, arriving_.routing_key);
  } else if (id == amqp::BasicConsumeOk::kId) {
    last_complaint_.clear();
    if (started_) {
      std::exchange(started_, std::nullopt)->set_value();
    }
  } else if (id == amqp::BasicCancel::kId) {
    close();  // The queue is gone, or has moved; opening again subscribes again.
  }
}

void ConsumeChannel::on_content(Content& content) {
  retrier_.count(arrived_.emplace_back(
      Envelope{std::move(content), arriving_.delivery_tag, epoch_, arriving_.redelivered}));
  if (subscribed_ && --deliveries_left_ == 0) {
    unsubscribe();
  }
}

Time ConsumeChannel::work(Time now) {
  if (started_ && now >= start_by_) {
    fail_start(Error(printable(session_.trouble())));
  }
  while (!held_.empty() && held_.begin()->first <= now) {
    arrived_.push_back(std::move(held_.extract(held_.begin()).mapped()));
  }
  exchange_with_workers(now);
  if (ack_through_ != 0 && is_open()) {
    send(amqp::BasicAck{std::exchange(ack_through_, 0), true});
  }
  const Time next = std::min(collect_at_, held_.empty() ? kNever : held_.begin()->first);
  return std::min({next, started_ ? start_by_ : kNever, finished_ ? wind_down(now) : kNever});
}

void ConsumeChannel::exchange_with_workers(Time now) {
  std::vector<Setback> setbacks;
  {
    const std::lock_guard lock(mutex_);
    std::ranges::move(arrived_, std::back_inserter(ready_));
    collected_.swap(done_);
    setbacks.swap(setbacks_);
    collect_at_ = collected_.empty() && arrived_.size() < 2 ? kNever : now + kGatherTime;
  }
  if (arrived_.size() == 1) {
    has_ready_.notify_one();
  } else if (!arrived_.empty()) {
    has_ready_.notify_all();
  }
  arrived_.clear();
  for (const Acknowledgement& done : collected_) {
    if (done.epoch == epoch_ && is_open()) {
      reply(done.tag, Reply::ack);
    }
  }
  collected_.clear();
  for (Setback& setback : setbacks) {
    if (setback.envelope.epoch == epoch_ && is_open()) {
      carry_out(std::move(setback), now);
    }
  }
}

void ConsumeChannel::carry_out(Setback setback, Time now) {
  if (setback.verdict == Verdict::reject) {
    reply(setback.envelope.tag, Reply::discard);
  } else if (setback.verdict == Verdict::requeue) {
    reply(setback.envelope.tag, Reply::requeue);
  } else if (setback.verdict == Verdict::postpone) {
    held_.emplace(after(now, options_.postpone_wait), std::move(setback.envelope));
  } else if (setback.envelope.note.parks) {
    give_up(std::move(setback.envelope));
  } else {
    retry(std::move(setback.envelope), now);
  }
}

void ConsumeChannel::retry(Envelope envelope, Time now) {
  const QueueTraits& traits = retrier_.traits();
  const bool takes_notes = session_.has_failure_notes();
  FailureNote& note = envelope.note;
  if (traits.broker_retries) {
    if (note.retry_after) {
      note.retry_after = retrier_.wait_after(envelope);
    }
    reply(envelope.tag, Reply::retry, note);
  } else if (envelope.last_attempt) {
    give_up(std::move(envelope));
  } else if (takes_notes) {
    // A copy would join the back of the queue, and let the next message of its key overtake it.
    note.retry_after = retrier_.wait_after(envelope);
    reply(envelope.tag, Reply::retry, note);
  } else if (traits.temporary) {
    // The queue ends with this connection, so a copy in the broker would be no safer.
    const Time due = after(now, retrier_.wait_after(envelope));
    retrier_.set_attempt(envelope, envelope.attempt);
    held_.emplace(due, std::move(envelope));
  } else {
    copy(std::move(envelope));
  }
}

void ConsumeChannel::give_up(Envelope envelope) {
  const QueueTraits& traits = retrier_.traits();
  FailureNote& note = envelope.note;
  if (traits.dead_letters && !note.parks) {
    reply(envelope.tag, Reply::discard, note);
  } else if (session_.has_failure_notes() &&
             (note.parks || traits.parks_in_place || options_.park_in_place)) {
    note.parks = true;
    reply(envelope.tag, Reply::discard, note);
  } else {
    envelope.last_attempt = true;
    copy(std::move(envelope));
  }
}

void ConsumeChannel::copy(Envelope envelope) {
  ++copies_pending_;
  const auto failed = std::make_shared<Envelope>(std::move(envelope));
  retrier_.copy(failed, [self = shared_from_this(), failed](const Outcome& outcome) {
    self->on_copied(std::move(*failed), outcome);
  });
}

void ConsumeChannel::on_copied(Envelope envelope, const Outcome& outcome) {
  --copies_pending_;
  session_.wake();
  if (envelope.epoch != epoch_ || !is_open()) {
    return;
  }
  if (outcome.confirmed()) {
    reply(envelope.tag, Reply::ack);
    return;
  }
  session_.log(fmt::format("cannot {} a message of '{}', so it stays unacknowledged: {}",
                           envelope.last_attempt ? "park" : "delay", queue_, outcome.reason));
  const auto wait = std::max(retrier_.wait_after(envelope), options_.postpone_wait);
  retrier_.set_attempt(envelope, envelope.attempt);
  held_.emplace(after(Clock::now(), wait), std::move(envelope));
}

bool ConsumeChannel::make_room_for(Reply kind) {
  if (!subscribed_) {
    return true;
  }
  if (replies_left_ > 0) {
    --replies_left_;
    return true;
  }
  // RabbitMQ cannot lower a running consumer's prefetch, and a requeued message would come again.
  if (!session_.has_failure_notes() || kind == Reply::requeue) {
    return false;
  }
  // A queue with groups or an in-flight limit may send nothing more until it has this reply.
  send(amqp::BasicQos{.prefetch_count = --prefetch_, .global = true});
  return true;
}

void ConsumeChannel::reply(std::uint64_t tag, Reply kind, const FailureNote& note) {
  if (!make_room_for(kind)) {
    withheld_.push_back({tag, kind, note});
    return;
  }
  const bool all_earlier_answered = note_answered(tag);
  if (kind != Reply::ack) {
    write_note(*session_.socket(), number(), tag, note);
    send(amqp::BasicReject{tag, kind != Reply::discard});
  } else if (all_earlier_answered) {
    ack_through_ = std::max(ack_through_, tag);
  } else {
    send(amqp::BasicAck{tag});
  }
}

void ConsumeChannel::unsubscribe() {
  deliveries_left_ = 0;
  if (std::exchange(subscribed_, false) && is_open()) {
    send(amqp::BasicCancel{kConsumerTag});
    for (const auto& [tag, kind, note] : std::exchange(withheld_, {})) {
      reply(tag, kind, note);
    }
  }
}

bool ConsumeChannel::note_answered(std::uint64_t tag) {
  if (tag < highest_answered_) {
    unanswered_below_.erase(tag);
  } else {
    while (++highest_answered_ < tag) {
      unanswered_below_.insert(highest_answered_);
    }
  }
  return unanswered_below_.empty() || *unanswered_below_.begin() > tag;
}

Time ConsumeChannel::wind_down(Time now) {
  const bool overdue = now >= finish_by_;
  if (copies_pending_ == 0 || !is_open() || overdue) {
    retire();
  }
  if (!finished() && !overdue) {
    return finish_by_;
  }
  retrier_.retire();
  std::exchange(finished_, std::nullopt)->set_value();
  return now;
}

}  // namespace waybill::client
