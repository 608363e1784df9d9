#include "cli/bench/consumer.h"

#include <fmt/core.h>

#include <charconv>

#include "wire/amqp091/names.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::bench {

Consumer::Consumer(const Options& options, const std::vector<Subscription>& subscriptions,
                   Ledger& ledger)
    : options_(options), ledger_(ledger), connection_(options.target) {
  if (options.ack_every != 0) {
    connection_.call<amqp::BasicQosOk>(amqp::BasicQos{.prefetch_count = options.prefetch});
  }
  amqp::TableBuilder arguments;
  if (options.queue_type == "stream") arguments.add(amqp::header::kStreamOffset, "first");
  for (const Subscription& subscription : subscriptions) {
    const std::string tag = fmt::format("{}.{}", subscription.copy, unanswered_++);
    connection_.write(amqp::BasicConsume{.queue = subscription.queue,
                                         .consumer_tag = tag,
                                         .no_ack = options.ack_every == 0,
                                         .arguments = arguments.view()});
  }
}

void Consumer::finish() {
  if (unacked_ != 0) {
    acknowledge();
  }
  connection_.write(amqp::BasicQos{.prefetch_count = options_.prefetch});
  ++unanswered_;
}

[[gnu::flatten]] void Consumer::read() {
  // Taken after the read, so that no message seems to arrive before it did.
  Time now;
  connection_.receive([&](const amqp::Frame& frame) {
    if (frame.type == amqp::FrameType::method) {
      on_method(frame.payload);
    } else if (frame.type == amqp::FrameType::header) {
      on_header(frame.payload);
    } else {
      if (now == Time()) {
        now = Clock::now();
      }
      on_body(frame.payload, now);
    }
  });
  if (options_.acks_when_idle && unacked_ != 0) {
    acknowledge();
  }
}

void Consumer::on_method(std::string_view payload) {
  switch (amqp::peek_method_id(payload)) {
    case amqp::BasicDeliver::kId: {
      const auto deliver = or_throw(amqp::decode<amqp::BasicDeliver>(payload));
      delivery_tag_ = deliver.delivery_tag;
      if (ledger_.copies() > 1) {
        std::from_chars(deliver.consumer_tag.begin(), deliver.consumer_tag.end(), copy_);
        copy_ %= ledger_.copies();
      }
      break;
    }
    case amqp::BasicConsumeOk::kId:
    case amqp::BasicQosOk::kId:
      --unanswered_;
      break;
    default:
      Connection::reject_close(payload);
  }
}

void Consumer::on_header(std::string_view payload) {
  body_size_ = or_throw(amqp::decode_content_header(payload)).body_size;
  body_received_ = 0;
  on_properties(payload.substr(amqp::kContentHeaderPrefixSize));
  if (body_size_ == 0) {
    on_body({}, {});
  }
}

void Consumer::on_body(std::string_view part, Time now) {
  if (body_received_ == 0 && part.size() >= kStampSize) {
    stamp_ = Stamp::read(part.data());
  }
  body_received_ += part.size();
  if (body_received_ < body_size_) {
    return;
  }
  if (body_received_ == options_.size) [[likely]] {
    ledger_.record(stamp_, copy_, now);
    on_message(stamp_);
  } else {
    ++ledger_.corrupt;
  }
  last_whole_tag_ = delivery_tag_;
  if (options_.ack_every != 0 && ++unacked_ == options_.ack_every) {
    acknowledge();
  }
}

void Consumer::acknowledge() {
  connection_.write(amqp::BasicAck{last_whole_tag_, unacked_ > 1});
  unacked_ = 0;
}

}  // namespace waybill::bench
