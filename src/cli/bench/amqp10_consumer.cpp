#include "cli/bench/amqp10_consumer.h"

#include <charconv>

#include "wire/amqp10/conversion.h"
#include "wire/amqp10/incoming.h"

namespace waybill::bench {

Amqp10Consumer::Amqp10Consumer(const Options& options,
                               const std::vector<Subscription>& subscriptions, Ledger& ledger)
    : options_(options),
      ledger_(ledger),
      connection_(options.target),
      credit_(options.ack_every == 0 || options.prefetch == 0 ? 1U << 20U : options.prefetch) {
  constexpr std::string_view kOffsetFilter = "rabbitmq:stream-offset-spec";
  for (const Subscription& subscription : subscriptions) {
    const auto handle = static_cast<std::uint32_t>(links_.size());
    links_.push_back({subscription.copy});
    ++unanswered_;
    connection_.write(amqp10::Type::attach, [&](amqp10::Writer& fields) {
      fields.string(std::to_string(handle)).uint(handle).boolean(true);
      fields.ubyte(options.ack_every == 0 ? 1 : 0)
          .ubyte(0)
          .fields(number_of(amqp10::Type::source), [&] {
            fields.string(amqp10::queue_address(subscription.queue));
            if (options.queue_type != "stream") return;
            fields.null().null().null().null().null().null().map([&] {
              fields.symbol(kOffsetFilter).descriptor({amqp10::Code::symbol8, kOffsetFilter});
              fields.string("first");
            });
          });
      fields.fields(number_of(amqp10::Type::target), [] {});
    });
  }
}

void Amqp10Consumer::finish() {
  if (unacked_ != 0) acknowledge();
  for (std::uint32_t handle = 0; handle < links_.size(); ++handle, ++unanswered_) {
    connection_.write(amqp10::Type::detach,
                      [&](amqp10::Writer& fields) { fields.uint(handle).boolean(true); });
  }
}

[[gnu::flatten]] void Amqp10Consumer::read() {
  // Taken after the read, so that no message seems to arrive before it did.
  Time now;
  connection_.receive([&](const Amqp10Connection::Frame& frame) {
    if (frame.type == amqp10::Type::transfer) [[likely]] {
      if (now == Time()) now = Clock::now();
      on_transfer(frame, now);
    } else if (frame.type == amqp10::Type::attach) {
      on_attach(frame.fields());
    } else if (frame.type == amqp10::Type::detach) {
      --unanswered_;
    }
  });
}

[[gnu::noinline]] void Amqp10Consumer::on_attach(amqp10::Items fields) {
  const std::string_view name = fields.next().raw;
  std::uint32_t handle = 0;
  std::from_chars(name.begin(), name.end(), handle);
  const std::size_t theirs = fields.next().as_uint().value_or(0);
  if (theirs > UINT16_MAX) throw std::runtime_error("the broker's link handles are too large");
  handles_.resize(std::max(handles_.size(), theirs + 1));
  handles_[theirs] = handle;
  fields.skip(3);
  // Without a source, a detach with the reason follows.
  if (fields.next().is_null()) return;
  fields.skip(3);
  links_.at(handle).delivery_count = fields.next().as_uint().value_or(0);
  renew_credit(handle);
  --unanswered_;
}

void Amqp10Consumer::on_transfer(const Amqp10Connection::Frame& frame, Time now) {
  ++next_transfer_id_;
  amqp10::Transfer transfer;
  if (!transfer.read(frame.performative)) throw std::runtime_error("a transfer is malformed");
  const std::uint32_t handle = handles_.at(transfer.handle);
  Link& link = links_[handle];
  if (std::exchange(is_within_message_, transfer.more)) {
    body_received_ += frame.payload.size();
  } else {
    const auto data = amqp10::Incoming::find_data(frame.payload);
    body_received_ = data ? frame.payload.size() - data->offset : 0;
    stamp_ = body_received_ >= kStampSize ? Stamp::read(frame.payload.data() + data->offset)
                                          : Stamp{.stream = UINT32_MAX};
    delivery_id_ = transfer.delivery_id.value_or(0);
    ++link.delivery_count;
    if (link.credit_used++ == 0 && options_.ack_every != 0) to_renew_.push_back(handle);
  }
  if (transfer.more) return;
  if (body_received_ == options_.size) [[likely]] {
    ledger_.record(stamp_, link.copy, now);
  } else {
    ++ledger_.corrupt;
  }
  if (options_.ack_every == 0) {
    if (link.credit_used >= credit_ / 2) renew_credit(handle);
    return;
  }
  if (unacked_++ == 0) first_unacked_id_ = delivery_id_;
  last_whole_id_ = delivery_id_;
  if (unacked_ == options_.ack_every) acknowledge();
}

[[gnu::noinline]] void Amqp10Consumer::renew_credit(std::uint32_t handle) {
  Link& link = links_[handle];
  link.credit_used = 0;
  connection_.write(amqp10::Type::flow, [&](amqp10::Writer& fields) {
    fields.uint(next_transfer_id_).uint(Amqp10Connection::kWindow);
    fields.uint(0).uint(Amqp10Connection::kWindow);
    fields.uint(handle).uint(link.delivery_count).uint(credit_);
  });
}

[[gnu::noinline]] void Amqp10Consumer::acknowledge() {
  connection_.write(amqp10::Type::disposition, [this](amqp10::Writer& fields) {
    fields.boolean(true).uint(first_unacked_id_).uint(last_whole_id_).boolean(true);
    fields.fields(number_of(amqp10::Type::accepted), [] {});
  });
  unacked_ = 0;
  for (const std::uint32_t handle : to_renew_) renew_credit(handle);
  to_renew_.clear();
}

}  // namespace waybill::bench
