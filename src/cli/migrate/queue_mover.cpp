#include "cli/migrate/queue_mover.h"

#include <fmt/core.h>

#include <vector>

#include "library/client/consume_channel.h"
#include "wire/amqp091/names.h"

namespace waybill::cli {
namespace {

using namespace std::chrono_literals;

/// Each holds up to a window of messages that stay, and takes a channel.
constexpr std::size_t kSubscriptionsPerQueueMax = 256;

/// How long to wait for a delivery.
struct Patience {
  std::chrono::milliseconds idle_check;
  std::chrono::milliseconds if_empty;  ///< The rest has expired, or gone to another consumer.
  std::chrono::milliseconds if_ready;
  std::chrono::milliseconds holding;  ///< A timer that is held cannot fire.
};
constexpr Patience kPatienceOfOneRun{250ms, 2s, client::kAnswerTimeout, 24h};
/// Other queues have timers to carry meanwhile.
constexpr Patience kPatienceOfFollowing{25ms, 25ms, 400ms, 200ms};

/// RabbitMQ counts every return. At the delivery limit it would dead-letter the message at once,
/// and a timer had better fire late than early.
bool survives_return(const Holding& queue, amqp::Table headers) {
  const auto count = headers.find(amqp::header::kDeliveryCount).value_or(amqp::Value());
  const bool is_counted = !headers.find(amqp::kTtlLeftName);
  return !is_counted || !queue.delivery_limit ||
         count.as_integer().value_or(0) < *queue.delivery_limit;
}

class QueueMove {
 public:
  QueueMove(Ends& ends, const Holding& queue, std::uint64_t most)
      : ends_(ends), queue_(queue), to_take_(most) {}
  QueueMove(const QueueMove&) = delete;
  QueueMove& operator=(const QueueMove&) = delete;

  ~QueueMove() {
    finish();
    ends_.progress().update(queue_, [this](Carried& carried) {
      carried.moved += moved_.count;
      carried.ttl_restarted += ttl_restarted_;
    });
  }

  /// Messages that stay are held to the end, since one that was given back would come again at
  /// once.
  Moved run() {
    for (bool more = true; more && to_take_ > 0 && consumers_.size() < kSubscriptionsPerQueueMax;) {
      const ConsumerOptions options{.prefetch = ends_.plan().window,
                                    .limit = to_take_,
                                    .arguments = {{std::string(amqp::kMovingName), true}}};
      const auto consumer =
          std::make_shared<client::ConsumeChannel>(ends_.source(), queue_.name, options);
      consumer->start();
      consumers_.push_back(consumer);
      more = drain(*consumer);
      consumer->stop_taking();
    }
    finish();
    return moved_;
  }

 private:
  void finish() {
    ends_.flush();
    for (const auto& consumer : std::exchange(consumers_, {})) consumer->finish();
  }

  /// True if it stopped only because the messages that stay have used up its prefetch.
  bool drain(client::ConsumeChannel& consumer) {
    client::Time last_taken = client::Clock::now();
    std::uint16_t held = 0;
    while (to_take_ > 0 && held < ends_.plan().window) {
      if (ends_.halted() || client::Clock::now() > give_back_at_) return false;
      const auto envelope = consumer.take(client::Clock::now() + patience_.idle_check);
      if (!envelope) {
        if (has_run_dry(last_taken)) return false;
        continue;
      }
      last_taken = client::Clock::now();
      --to_take_;
      if (forward(*envelope, consumer)) continue;
      ++held;
      if (++moved_.left_to_fire == 1) give_back_at_ = last_taken + patience_.holding;
    }
    return true;
  }

  /// The next delivery may be waiting for a confirm, so that time does not count.
  bool has_run_dry(client::Time& last_taken) {
    const client::Time before = client::Clock::now();
    if (!ends_.flush()) return true;
    last_taken += client::Clock::now() - before;
    const auto idle = client::Clock::now() - last_taken;
    if (idle < patience_.if_empty) return false;
    if (ends_.source().connected() && ends_.ready_in_source(queue_.name).value_or(0) == 0) {
      return true;
    }
    return moved_.withheld = idle > patience_.if_ready;
  }

  /// False if the message has to stay.
  bool forward(const client::Envelope& envelope, client::ConsumeChannel& consumer) {
    amqp::Properties properties = amqp::view_properties(envelope.properties);
    const amqp::Table given = properties.headers.value_or(amqp::Table());
    if (properties.expiration && queue_.dead_letters && survives_return(queue_, given))
      return false;
    std::string expiration;
    if (properties.expiration || queue_.has_ttl) {
      const auto header = given.find(amqp::kTtlLeftName);
      if (const auto left = header ? header->as_integer() : std::nullopt; left >= 0) {
        properties.expiration = expiration = std::to_string(*left);
      } else {
        ++ttl_restarted_;
      }
    }
    headers_.clear();
    // Copies of one publish in several queues share an id, and all but one would be dropped. A
    // delay would make a message that is ready wait again.
    headers_.add_all_except(given, amqp::header::kPublishId, amqp::header::kDeliveryCount,
                            amqp::header::kDeliveryDelay, amqp::kTtlLeftName);
    ends_.add_publish_id(headers_);
    const auto on_outcome = [this, &consumer, tag = envelope.tag,
                             epoch = envelope.epoch](const Outcome& outcome) {
      if (!outcome.confirmed()) return ends_.give_up(outcome);
      consumer.answer({.tag = tag, .epoch = epoch}, Verdict::done);
      ++moved_.count;
    };
    ends_.forward(queue_.name, envelope, properties, headers_, on_outcome);
    return true;
  }

  Ends& ends_;
  const Holding& queue_;
  const Patience patience_ = ends_.plan().follows ? kPatienceOfFollowing : kPatienceOfOneRun;
  std::uint64_t to_take_;
  std::vector<std::shared_ptr<client::ConsumeChannel>> consumers_;
  client::Time give_back_at_ = client::kNever;
  Moved moved_;  ///< Its `count` belongs to the target's thread until a flush.
  std::uint64_t ttl_restarted_ = 0;
  amqp::TableBuilder headers_;  ///< In wire form, so that each keeps its type.
};

}  // namespace

Moved move_ready(Ends& ends, const Holding& queue, std::uint64_t most) {
  const std::uint64_t ready = ends.ready_in_source(queue.name).value_or(0);
  if (ready == 0) return {};
  const Moved moved = QueueMove(ends, queue, std::min(ready, most)).run();
  std::string cause;
  if (moved.left_to_fire > 0) {
    cause = fmt::format("{} will expire into a dead-letter exchange", moved.left_to_fire);
  } else if (moved.withheld) {
    cause = "the source does not deliver them: the queue is paused, or another consumer has it";
  }
  ends.progress().set_cause(queue, cause);
  return moved;
}

}  // namespace waybill::cli
