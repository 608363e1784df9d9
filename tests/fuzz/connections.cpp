// AMQP 0-9-1 connections as a state machine, on a real broker with little memory. The input chooses
// what several clients send, and when they read, go away, or see the clock or an alarm change.

#include <algorithm>
#include <array>
#include <span>

#include "base/log.h"
#include "sim/sim_engine.h"

namespace {

using namespace waybill;
using namespace std::chrono_literals;
using sim::require;
using sim::SimClient;

constexpr std::size_t kStepsMax = 400;
constexpr std::uint64_t kMemoryBytes = 4U << 20U;
/// No method can name it by chance, and its messages are never acked: see `Run::borrow`.
constexpr std::string_view kKept = "kept for good";
constexpr std::uint16_t kKeptChannel = 9;
constexpr std::uint64_t kKeptMessages = 20;

constexpr std::array<std::string_view, 6> kQueues = {"a", "b", "c", "", "d", broker::kReplyQueue};
constexpr std::array<std::string_view, 4> kExchanges = {"", "x", "amq.fanout", "amq.topic"};
constexpr std::array<std::string_view, 3> kTags = {"", "s", "t"};
constexpr std::array<std::size_t, 8> kBodyBytes = {0, 1, 16, 300, 5000, 40'000, 140'000, 1'100'000};

class Choices {
 public:
  explicit Choices(std::span<const std::uint8_t> bytes) : bytes_(bytes) {}

  [[nodiscard]] bool empty() const { return bytes_.empty(); }
  std::uint8_t below(unsigned count) {
    if (bytes_.empty()) return 0;
    return std::exchange(bytes_, bytes_.subspan(1)).front() % count;
  }
  bool flag() { return below(2) == 1; }
  bool rarely() { return below(8) == 7; }
  auto of(const auto& options) { return options[below(options.size())]; }

 private:
  std::span<const std::uint8_t> bytes_;
};

store::Options sizes_with(std::uint64_t slice_percent) {
  store::Options sizes = sim::kTinyOptions;
  sizes.segment_bytes = sizes.unsynced_bytes = sizes.scratch_bytes = 256U << 10U;
  sizes.checkpoint_bytes = 1U << 20U;
  sizes.slice_percent = slice_percent;
  return sizes;
}

class Run {
 public:
  explicit Run(std::span<const std::uint8_t> input)
      : in_(input),
        sim_({.message_bytes_max = 2U << 20U,
              .unacked_max = 40,
              .consumer_timeout = 1min,
              .memory_bytes_max = kMemoryBytes},
             sizes_with(in_.of(std::array{100U, 10U, 1U}))) {
    SimClient& first = sim_.open();
    for (const auto queue : {kKept, kQueues[0], kQueues[1]}) {
      first.send(amqp::QueueDeclare{.queue = queue, .durable = true});
    }
    for (std::uint64_t count = 0; count < kKeptMessages; ++count) first.publish({"", kKept}, "m");
    sim_.settle();
    clients_[0] = &first;
  }

  void play() {
    for (std::size_t steps = 0; !in_.empty() && steps < kStepsMax; ++steps) step();
    sim_.alarm.clear();
    sim_.memory_bytes = 0;
    sim_.workers().hold(store::JobKind::log, false);
    for (SimClient& client : sim_.clients()) client.hang_up();
    sim_.advance(20ms, 10ms);

    require(sim_.engine().connections().all().empty(), "a connection is left");
    require(sim_.ledger().memory_bytes() == 0, "the ledger keeps {} bytes",
            sim_.ledger().memory_bytes());
    for (const auto& [name, queue] : sim_.vhost().queues()) {
      require(queue->unacked().count == 0 && queue->consumers().empty(), "{} is in use", name);
      require(queue->declaration().exclusive_to == 0, "{} has outlived its connection", name);
    }
    require(sim_.vhost().find_queue(kKept)->ready().count == kKeptMessages, "a message is lost");
  }

 private:
  void step() {
    const std::uint8_t where = in_.below(12);
    SimClient*& client = clients_[where % 3];
    if (client == nullptr || client->is_closed()) client = &connect();
    client_ = client;
    channel_ = 1 + (where / 3);
    constexpr std::array kSteps = {&Run::turn,    &Run::turn,      &Run::publish, &Run::publish,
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

  void turn() { in_.flag() ? sim_.settle() : void(sim_.turn()); }

  amqp::BasicPublish any_publish() { return {in_.of(kExchanges), in_.of(kQueues), in_.flag()}; }
  std::string any_body() {
    const std::size_t bytes = std::min(in_.of(kBodyBytes), body_bytes_left_);
    body_bytes_left_ -= bytes;
    return std::string(bytes, 'b');
  }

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

  void disturb() {
    switch (in_.below(9)) {
      case 0:
        return client_->set_reading(in_.flag());
      case 1:
        return in_.flag() ? client_->end_input() : client_->hang_up();
      case 2:
        sim_.alarm = in_.flag() ? "low on disk" : "";
        return;
      case 3:
        sim_.memory_bytes = in_.flag() ? 2 * kMemoryBytes : 0;
        return;
      case 4:
        return sim_.workers().hold(store::JobKind::log, in_.flag());
      case 5:
        return sim_.broker().users().grant("guest", "/", {".*", ".*", in_.flag() ? "^b" : ".*"});
      default:
        return sim_.pass(in_.of(std::array<Duration, 5>{3ms, 1s, 6s, 11s, 61s}));
    }
  }

  void misbehave() {
    std::string bytes(in_.below(14), '\0');
    for (char& byte : bytes) byte = static_cast<char>(in_.below(256));
    Buffer& out = client_->to_broker;
    if (in_.flag()) {
      const auto type = static_cast<amqp::FrameType>(in_.below(9));
      bytes.copy(append_frame(out, type, in_.below(5), bytes.size()), bytes.size());
    } else {
      // Half a frame, which makes all that follows malformed.
      out.append(std::string_view("\x03\x00\x01\x00\x01\x00\x00", in_.below(8)));
    }
  }

  Choices in_;
  sim::SimEngine sim_;
  std::array<SimClient*, 3> clients_{};
  std::map<const SimClient*, bool> borrowing_;
  SimClient* client_ = nullptr;
  std::uint16_t channel_ = 1;
  std::size_t body_bytes_left_ = 4U << 20U;
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  log::configure(log::Level::error, log::Format::text);
  Run({data, size}).play();
  return 0;
}
