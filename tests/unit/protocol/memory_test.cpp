// What clients can make the broker hold is in the ledger, and back-pressure falls on its cause.

#include <gmock/gmock.h>

#include "base/log.h"
#include "sim/sim_engine.h"

namespace waybill::protocol::amqp091 {
namespace {

using namespace std::chrono_literals;
using sim::SimClient;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::size_t kKiB = 1024;
constexpr std::size_t kMiB = 1024 * kKiB;
constexpr std::size_t kMemoryMax = 8 * kMiB;

class LittleMemory : public testing::Test {
 protected:
  LittleMemory() {
    log::configure(log::Level::error, log::Format::text);
    client_.send(amqp::QueueDeclare{.queue = "q", .durable = true});
    client_.send(amqp::ChannelOpen{}, 2);
    sim_.settle();
  }
  ~LittleMemory() override {
    for (SimClient& client : sim_.clients()) client.hang_up();
    sim_.advance(10ms);
    EXPECT_EQ(sim_.ledger().memory_bytes(), 0);
  }

  std::uint64_t ready() { return sim_.vhost().find_queue("q")->ready().count; }
  /// With what each of that many connections may hold whatever the others do.
  void expect_within_limit(Account account, std::size_t clients) {
    EXPECT_LE(sim_.ledger().used(account), sim_.ledger().limit(account) + (clients * 20 * kKiB));
  }

  sim::SimEngine sim_{{.memory_bytes_max = kMemoryMax},
                      {.log_id = 1, .unsynced_bytes = 256 * kKiB, .scratch_bytes = 512 * kKiB}};
  SimClient& client_ = sim_.open();
};

TEST_F(LittleMemory, InterleavedMessagesAreAdmittedWhileThereIsRoomAndThenRefusedByName) {
  const std::string body(3 * kMiB, 'b');
  client_.send(amqp::ChannelOpen{}, 3);
  for (const int channel : {1, 2, 3}) client_.begin_publish({"", "q"}, body.size(), channel);
  sim_.settle();
  EXPECT_THAT(client_.heard.errors, ElementsAre(HasSubstr("memory-max")));
  EXPECT_LE(sim_.ledger().memory_bytes(), kMemoryMax);
  for (const int channel : {3, 2, 1}) client_.send_body(body, channel);
  sim_.settle();
  EXPECT_EQ(ready(), 2);
}

TEST_F(LittleMemory, OneMessageLargerThanMemoryGetsThroughThereAndBack) {
  const std::string body(kMemoryMax + 1, 'b');
  client_.send(amqp::BasicConsume{.queue = "q", .no_ack = true});
  client_.publish({"", "q"}, body);
  client_.publish({"", "nowhere", true}, body);
  sim_.advance(1s);
  ASSERT_EQ(client_.heard.messages.size(), 2);
  for (const auto& message : client_.heard.messages) EXPECT_TRUE(message.body == body);
}

TEST_F(LittleMemory, ManyHalfSentMessagesStayWithinTheirShareAndGiveWay) {
  for (int count = 0; count < 40; ++count) {
    SimClient& stalled = sim_.open();
    stalled.begin_publish({"", "q"}, 200 * kKiB);
    stalled.send_body(std::string(120 * kKiB, 'b'));
    stalled.to_broker.truncate(stalled.to_broker.size() - (count % 2 * kKiB));
  }
  sim_.settle();
  expect_within_limit(Account::arriving, 0);
  expect_within_limit(Account::frames, 0);
  expect_within_limit(Account::backlog, 40);
  client_.publish({"", "q"}, "small");
  sim_.settle();
  EXPECT_EQ(ready(), 1);
  client_.publish({"", "q"}, std::string(200 * kKiB, 'b'));
  sim_.advance(5min);
  EXPECT_EQ(ready(), 2);
  EXPECT_THAT(client_.heard.errors, IsEmpty());
}

TEST_F(LittleMemory, BlockedPublishersStayWithinTheirShareAndLoseNothing) {
  sim_.alarm = "low on disk";
  for (int count = 0; count < 40; ++count) {
    SimClient& publisher = sim_.open();
    for (int sent = 0; sent < 100; ++sent) publisher.publish({"", "q"}, std::string(kKiB, 'b'));
  }
  sim_.settle();
  EXPECT_EQ(ready(), 0);
  expect_within_limit(Account::backlog, 40);
  sim_.alarm.clear();
  sim_.advance(1s);
  EXPECT_EQ(ready(), 4000);
}

TEST_F(LittleMemory, WhatFreesSpaceGetsPastABlockedPublisher) {
  for (int count = 0; count < 5; ++count) client_.publish({"", "q"}, "m");
  for (int count = 0; count < 2; ++count) client_.send(amqp::BasicGet{"q"}, 2);
  sim_.settle();
  sim_.alarm = "low on disk";
  for (int count = 0; count < 100; ++count) client_.publish({"", "q"}, std::string(kKiB, 'b'));
  client_.send(amqp::BasicAck{1}, 2);
  client_.send(amqp::BasicReject{2, false}, 2);
  client_.send(amqp::QueuePurge{"q"}, 2);
  sim_.settle();
  EXPECT_EQ(ready() + sim_.vhost().find_queue("q")->unacked().count, 0);
  client_.send(amqp::QueueDelete{"q"}, 2);
  sim_.settle();
  EXPECT_EQ(client_.count<amqp::QueueDeleteOk>(), 1);
  EXPECT_EQ(client_.count<amqp::ConnectionBlocked>(), 1);
}

TEST_F(LittleMemory, WhileTheDiskIsBehindOnlyThePublisherThatFloodsItWaits) {
  amqp::Properties persistent;
  persistent.delivery_mode = 2;
  SimClient& modest = sim_.open();
  sim_.workers().hold(store::JobKind::log, true);
  for (int count = 0; count < 2000; ++count) {
    client_.publish({"", "q"}, std::string(kKiB, 'b'), 1, persistent);
  }
  sim_.settle();
  const auto taken = ready();
  EXPECT_LT(taken, 2000);
  modest.publish({"", "q"}, "m", 1, persistent);
  sim_.settle();
  EXPECT_EQ(ready(), taken + 1);
  sim_.workers().hold(store::JobKind::log, false);
  sim_.advance(1s);
  EXPECT_EQ(ready(), 2001);
}

TEST_F(LittleMemory, AClientThatDoesNotReadItsReturnsIsNoLongerRead) {
  client_.set_reading(false);
  for (int count = 0; count < 4000; ++count) {
    client_.publish({"", "nowhere", true}, std::string(kKiB, 'b'));
  }
  sim_.settle();
  EXPECT_GT(client_.to_broker.size(), kMiB);
  client_.set_reading(true);
  sim_.settle();
  EXPECT_EQ(client_.heard.messages.size(), 4000);
}

TEST_F(LittleMemory, UnackedDeliveriesStayWithinTheirShareAndAnotherConsumerIsServed) {
  client_.send(amqp::BasicConsume{"q"});
  for (int count = 0; count < 15'000; ++count) client_.publish({"", "q"}, "");
  sim_.settle();
  expect_within_limit(Account::unacked, 1);
  const std::size_t held = client_.heard.messages.size();
  SimClient& other = sim_.open();
  other.send(amqp::BasicConsume{"q"});
  sim_.settle();
  EXPECT_EQ(other.heard.messages.size(), 256);
  client_.send(amqp::BasicAck{held, true});
  sim_.settle();
  EXPECT_EQ(ready(), 0);
}

TEST_F(LittleMemory, DuringAnAlarmGrowthIsRefusedByNameButAQueueCanStillBeDrained) {
  client_.send(amqp::QueueBind{"q", "amq.direct", "old"});
  client_.publish({"", "q"}, "m");
  sim_.settle();
  sim_.memory_bytes = kMemoryMax + 1;
  const std::array<std::function<void(SimClient&, int)>, 5> growth = {
      [](SimClient& client, int) { client.send(amqp::QueueDeclare{}); },
      [](SimClient& client, int at) { client.send(amqp::ExchangeDeclare{std::to_string(at)}); },
      [](SimClient& client, int at) {
        client.send(amqp::QueueBind{"q", "amq.topic", std::to_string(at)});
      },
      [](SimClient& client, int) { client.send(amqp::BasicConsume{"q"}); },
      [](SimClient& client, int at) { client.send(amqp::ChannelOpen{}, 2 + at); }};
  for (const auto& grow : growth) {
    SimClient& client = sim_.open();
    for (int at = 0; at < 200; ++at) grow(client, at);
    sim_.settle();
    EXPECT_THAT(client.heard.errors, ElementsAre(HasSubstr("memory-max")));
  }
  SimClient& drainer = sim_.open();
  drainer.send(amqp::QueueDeclare{.queue = "q", .durable = true});
  drainer.send(amqp::QueueBind{"q", "amq.direct", "old"});
  drainer.send(amqp::BasicConsume{"q"});
  sim_.settle();
  EXPECT_THAT(drainer.heard.errors, IsEmpty());
  EXPECT_EQ(drainer.heard.messages.size(), 1);
}

}  // namespace
}  // namespace waybill::protocol::amqp091
