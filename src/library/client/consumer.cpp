#include "waybill/consumer.h"

#include <fmt/core.h>

#include <stdexcept>

#include "library/client/consume_channel.h"
#include "library/client/convert.h"
#include "library/client/session.h"
#include "library/client/ttl_ladder.h"
#include "wire/amqp091/names.h"

namespace waybill {
namespace client {
namespace {

thread_local const WorkerPool* own_pool = nullptr;

/// Sets the headers as the sender gave them, without what the library added on the way.
void assign_headers(Delivery& delivery, amqp::Table given) {
  thread_local amqp::TableBuilder untraced;
  thread_local amqp::TableBuilder headers;
  untraced.clear();
  headers.clear();
  add_without_delay_traces(untraced, given);
  // A parked copy has no count, and shows where it came from.
  if (untraced.view().find(amqp::header::kFailures)) {
    headers.add_all_except(untraced.view(), amqp::header::kPublishId, amqp::header::kFailures,
                           amqp::header::kFirstExchange);
  } else {
    headers.add_all_except(untraced.view(), amqp::header::kPublishId);
  }
  delivery.headers = to_table(headers.view());
}

/// Borrows the envelope's body.
void open_envelope(Envelope& envelope, Delivery& delivery) {
  const amqp::Properties properties = amqp::view_properties(envelope.properties);
  delivery.exchange = first_exchange_of(envelope);
  delivery.routing_key = envelope.routing_key;
  delivery.body.swap(envelope.body);
  assign_properties(delivery, properties);
  assign_headers(delivery, properties.headers.value_or(amqp::Table()));
  delivery.redelivered = envelope.redelivered || envelope.attempt > 1;
  delivery.attempt = envelope.attempt;
  delivery.last_attempt = envelope.last_attempt;
  if (!envelope.note.error.empty()) {
    delivery.headers.set(amqp::header::kLastError, envelope.note.error);
  }
  const auto* error = delivery.headers.get<std::string>(amqp::header::kLastError);
  delivery.last_error = error != nullptr ? std::string_view(*error) : std::string_view();
}

}  // namespace

/// The threads that run one consumer's handler.
class WorkerPool {
 public:
  WorkerPool(std::shared_ptr<Session> session, std::string queue, Handler handler,
             const ConsumerOptions& options)
      : session_(std::move(session)),
        channel_(std::make_shared<ConsumeChannel>(*session_, queue, options)),
        queue_(std::move(queue)),
        handler_(std::move(handler)) {
    channel_->start();
  }

  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool() { stop(); }

  void add_worker() { workers_.emplace_back(&WorkerPool::work, this); }

  void stop() {
    session_->require_may_block();
    if (own_pool == this) {
      throw std::logic_error("a consumer was stopped from its own handler");
    }
    std::call_once(stopped_, [this] {
      channel_->stop_taking();
      for (std::thread& worker : workers_) {
        worker.join();
      }
      channel_->finish();
    });
  }

 private:
  void work() {
    own_pool = this;
    Delivery delivery;
    while (std::optional<Envelope> envelope = channel_->take()) {
      open_envelope(*envelope, delivery);
      const Verdict verdict = judge(delivery, envelope->note);
      delivery.body.swap(envelope->body);
      channel_->answer(std::move(*envelope), verdict);
    }
  }

  Verdict judge(const Delivery& delivery, FailureNote& note) {
    // A message that this process has held back still has what its last failure asked for.
    note.retry_after.reset();
    note.parks = false;
    try {
      return handler_(delivery);
    } catch (...) {
      note = FailureNote::of_current_exception();
    }
    session_->log(fmt::format("attempt {} at message '{}' of '{}' failed: {}", delivery.attempt,
                              delivery.message_id, queue_, note.error));
    return Verdict::retry;
  }

  const std::shared_ptr<Session> session_;
  const std::shared_ptr<ConsumeChannel> channel_;
  const std::string queue_;
  const Handler handler_;
  std::vector<std::thread> workers_;
  std::once_flag stopped_;
};

}  // namespace client

Consumer::Consumer(Connection& connection, std::string queue, Handler handler,
                   ConsumerOptions options)
    : pool_(std::make_unique<client::WorkerPool>(connection.session_, std::move(queue),
                                                 std::move(handler), options)) {
  for (int started = 0; started < options.workers; ++started) {
    pool_->add_worker();
  }
}

Consumer::~Consumer() = default;

void Consumer::stop() { pool_->stop(); }

}  // namespace waybill
