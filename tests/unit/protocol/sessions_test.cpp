// AMQP 1.0 peers that ignore their windows, or keep them shut, stay within the ledger.

#include <gmock/gmock.h>

#include "base/log.h"
#include "sim/sim_engine.h"
#include "sim/sim_peer.h"

namespace waybill::amqp10 {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

std::string message_of(std::size_t body_bytes) {
  Buffer message;
  Writer(message).descriptor(number_of(Section::data)).binary(std::string(body_bytes, 'b'));
  return std::string(message.view());
}

class Amqp10Peer : public testing::Test {
 protected:
  static constexpr std::size_t kMemoryMax = 32U << 20U;
  static constexpr std::uint32_t kSends = 0;
  static constexpr std::uint32_t kReceives = 1;

  Amqp10Peer() {
    log::configure(log::Level::error, log::Format::text);
    sim_.open().send(amqp::QueueDeclare{.queue = "q", .durable = true});
    sim_.settle();
    peer_.log_in(512);
    peer_.send(0, Begin{});
    peer_.attach(0, {"sends", kSends, kSender}, {"q"});
    peer_.attach(0, {"receives", kReceives, kReceiver}, {"q"});
    sim_.settle();
  }
  ~Amqp10Peer() override {
    for (sim::SimClient& client : sim_.clients()) client.hang_up();
    sim_.advance(10ms);
    EXPECT_EQ(sim_.ledger().memory_bytes(), 0);
  }

  void publish(std::size_t count, std::size_t body_bytes = 1) {
    const std::string message = message_of(body_bytes);
    while (count-- > 0) peer_.transfer({0, kSends, sent_++, true}, message);
    sim_.settle();
  }
  void allow(std::uint32_t frames, std::uint32_t credit, bool echo = false) {
    peer_.send(
        0, Flow{.incoming_window = frames, .handle = kReceives, .credit = credit, .echo = echo});
  }
  broker::Queue& queue() { return *sim_.vhost().find_queue("q"); }

  sim::SimEngine sim_{{.memory_bytes_max = kMemoryMax}, {.log_id = 1, .slice_percent = 10}};
  sim::SimPeer peer_{sim_.connect()};
  std::uint32_t sent_ = 0;
};

TEST_F(Amqp10Peer, WhatWasOnItsWayWaitsForTheEndOfAnAlarm) {
  sim_.alarm = "low on disk";
  publish(8000);
  EXPECT_EQ(queue().ready().count, 0);
  sim_.alarm.clear();
  sim_.settle();
  EXPECT_EQ(queue().ready().count, 8000);
  EXPECT_THAT(peer_.errors, IsEmpty());
}

TEST_F(Amqp10Peer, SendingPastTheWindowEndsTheSession) {
  sim_.alarm = "low on disk";
  publish(20'000);
  EXPECT_THAT(peer_.errors, ElementsAre("amqp:session:window-violation"));
  peer_.send(1, Begin{});
  sim_.settle();
  EXPECT_TRUE(peer_.sessions.contains(1));
}

TEST_F(Amqp10Peer, LargeTransfersDuringAnAlarmAreNotRead) {
  sim_.alarm = "low on disk";
  publish(400, 100'000);
  EXPECT_LE(sim_.ledger().memory_bytes(), kMemoryMax / 8);
}

TEST_F(Amqp10Peer, ALongDispositionOvertakesBlockedTransfers) {
  publish(10'000);
  allow(10'000, 10'000);
  sim_.settle();
  ASSERT_EQ(queue().unacked().count, 10'000);
  sim_.alarm = "low on disk";
  publish(1);
  peer_.send(0, Disposition{kReceiver, 0, 9999, true, {Type::accepted}});
  sim_.settle();
  EXPECT_EQ(queue().unacked().count, 0);
}

TEST_F(Amqp10Peer, AShutWindowHoldsBackOneDeliveryAndABoundedNumberOfAnswers) {
  publish(100, 10'000);
  allow(1, 100);
  sim_.settle();
  EXPECT_EQ(queue().unacked().count, 1);
  for (int count = 0; count < 3000; ++count) allow(1, 100, true);
  sim_.settle();
  EXPECT_THAT(peer_.errors, ElementsAre("amqp:resource-limit-exceeded"));
  EXPECT_EQ(queue().ready().count, 100);
}

}  // namespace
}  // namespace waybill::amqp10
