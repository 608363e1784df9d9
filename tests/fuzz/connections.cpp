// AMQP 0-9-1 connections as a state machine, on a real broker with little memory. The input chooses
// what several clients send, and when they read, go away, or see the clock or an alarm change.

#include <array>
#include <span>

#include "base/log.h"
#include "scenario.h"

namespace {

using namespace waybill;
using namespace waybill::fuzz;
using sim::SimClient;

constexpr std::array<std::string_view, 6> kQueues = {"a", "b", "c", "", "d", broker::kReplyQueue};
constexpr std::array<std::string_view, 4> kExchanges = {"", "x", "amq.fanout", "amq.topic"};
constexpr std::array<std::string_view, 3> kTags = {"", "s", "t"};

class Run final : public Scenario {
 public:
  explicit Run(std::span<const std::uint8_t> input) : Scenario(input), clients_{client_} {}

 private:
  void step() override {
    const std::uint8_t where = in_.below(12);
    SimClient*& client = clients_[where % 3];
    if (client == nullptr || client->is_closed()) client = &connect();
    client_ = client;
    channel_ = 1 + (where / 3);
    constexpr std::array<void (Run::*)(), 12> kSteps = {
        &Run::turn,    &Run::turn,      &Run::publish, &Run::publish,
        &Run::declare, &Run::consume,   &Run::answer,  &Run::control,
        &Run::borrow,  &Run::send_part, &Run::disturb, &Run::misbehave};
    (this->*in_.of(kSteps))();
  }

  SimClient& connect() {
    if (in_.below(16) == 15) return sim_.connect();
    SimClient& client = sim_.open("/", in_.flag() ? 2 : 0);
    for (const std::uint16_t channel : {2, 3}) client.send(amqp::ChannelOpen{}, channel);
    return client;
  }

  void send(const auto& method) { client_->send(method, channel_); }

  amqp::BasicPublish any_publish() { return {in_.of(kExchanges), in_.of(kQueues), in_.flag()}; }

  void publish() {
    amqp::Properties properties;
    properties.delivery_mode = 1 + in_.below(2);
    if (in_.rarely()) properties.expiration = in_.flag() ? "0" : "1500";
    if (in_.rarely()) properties.reply_to = broker::kReplyQueue;
    client_->publish(any_publish(), any_body(), channel_, properties);
  }

  /// Half of a message, which other frames may follow.
  void send_part() {
    if (in_.flag()) return client_->send_body(any_body(), channel_);
    client_->begin_publish(any_publish(), in_.of(kBodyBytes) * (1 + in_.below(2)), channel_);
  }

  void declare() {
    amqp::TableBuilder arguments;
    if (in_.rarely()) arguments.add("x-max-length", 2);
    if (in_.rarely()) arguments.add("x-retry-schedule", "1s");
    if (in_.rarely()) arguments.add("x-dead-letter-exchange", "amq.fanout");
    if (in_.rarely()) arguments.add("x-single-active-consumer", true);
    if (in_.rarely()) arguments.add("x-consumer-timeout", 1000);
    const std::string_view queue = in_.of(kQueues);
    switch (in_.below(8)) {
      case 0:
        return send(amqp::QueueBind{queue, in_.of(kExchanges), "#", in_.flag()});
      case 1:
        return send(amqp::QueueUnbind{queue, in_.of(kExchanges), "#"});
      case 2:
        return send(amqp::QueuePurge{queue, in_.flag()});
      case 3:
        return send(amqp::QueueDelete{queue, in_.rarely(), in_.rarely(), in_.flag()});
      case 4:
        return send(amqp::ExchangeDeclare{"x", "fanout", in_.rarely(), true, in_.rarely()});
      case 5:
        return send(amqp::ExchangeDelete{"x"});
      default:
        return send(amqp::QueueDeclare{queue, in_.rarely(), !in_.rarely(), in_.rarely(),
                                       in_.rarely(), in_.flag(), arguments.view()});
    }
  }

  void consume() {
    switch (in_.below(5)) {
      case 0:
        return send(amqp::BasicQos{0, in_.below(4), in_.flag()});
      case 1:
        return send(amqp::BasicCancel{in_.of(kTags), in_.flag()});
      case 2:
        return send(amqp::BasicGet{in_.of(kQueues), in_.flag()});
      default:
        return send(
            amqp::BasicConsume{in_.of(kQueues), in_.of(kTags), false, in_.flag(), in_.rarely()});
    }
  }

  void answer() {
    const auto& messages = client_->heard.messages;
    const std::uint64_t tag = in_.flag() && !messages.empty() ? messages.back().tag : in_.below(6);
    switch (in_.below(4)) {
      case 0:
        return send(amqp::BasicAck{tag, in_.flag()});
      case 1:
        return send(amqp::BasicNack{tag, in_.flag(), in_.flag()});
      case 2:
        return send(amqp::BasicReject{tag, in_.flag()});
      default:
        return send(amqp::BasicRecover{!in_.rarely()});
    }
  }

  /// Takes messages that it can only give back.
  void borrow() {
    channel_ = kKeptChannel;
    if (!std::exchange(borrowing_[client_], true)) send(amqp::ChannelOpen{});
    switch (in_.below(4)) {
      case 0:
        return send(amqp::BasicGet{kKept});
      case 1:
        return send(amqp::BasicConsume{kKept});
      case 2:
        return send(amqp::BasicNack{0, true, true});
      default:
        borrowing_[client_] = false;
        return send(amqp::ChannelClose{});
    }
  }

  void control() {
    switch (in_.below(10)) {
      case 0:
        return send(amqp::ChannelOpen{});
      case 1:
        return send(amqp::ChannelClose{});
      case 2:
      case 3:
        send(amqp::ChannelCloseOk{});
        return send(amqp::ChannelOpen{});
      case 4:
        return send(amqp::ConfirmSelect{in_.flag()});
      case 5:
        return send(amqp::TxSelect{});
      case 6:
        return send(amqp::TxCommit{});
      case 7:
        return send(amqp::TxRollback{});
      case 8:
        return client_->send(amqp::ConnectionClose{}, 0);
      default:
        return client_->send(amqp::ConnectionCloseOk{}, 0);
    }
  }

  void misbehave() {
    const std::string bytes = in_.bytes(14);
    Buffer& out = client_->to_broker;
    if (in_.flag()) {
      const auto type = static_cast<amqp::FrameType>(in_.below(9));
      bytes.copy(append_frame(out, type, in_.below(5), bytes.size()), bytes.size());
    } else {
      // Half a frame, which makes all that follows malformed.
      out.append(std::string_view("\x03\x00\x01\x00\x01\x00\x00", in_.below(8)));
    }
  }

  std::array<SimClient*, 3> clients_{};
  std::map<const SimClient*, bool> borrowing_;
  std::uint16_t channel_ = 1;
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  log::configure(log::Level::error, log::Format::text);
  Run({data, size}).play();
  return 0;
}
