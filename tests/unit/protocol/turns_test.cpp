// No client can make a turn long. Slices are a tenth of their size here, so that modest numbers
// would show it.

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

constexpr std::size_t kMany = 20'000;
constexpr Work kTurnMax = 500'000;

class Turns : public testing::Test {
 protected:
  Turns() { log::configure(log::Level::error, log::Format::text); }
  ~Turns() override { EXPECT_LT(sim_.take_longest_turn(), kTurnMax); }

  SimClient& open(std::string_view vhost = "/", std::uint16_t heartbeat = 0) {
    SimClient& client = sim_.open(vhost, heartbeat);
    sim_.settle();
    return client;
  }
  broker::Queue& queue(std::string_view name) { return *sim_.vhost().find_queue(name); }

  void fill(std::string_view name, std::size_t count) {
    admin_.send(amqp::QueueDeclare{name});
    for (std::size_t at = 0; at < count; ++at) admin_.publish({"", name}, std::to_string(at));
    sim_.settle();
  }
  /// A client with all of them unacknowledged.
  SimClient& holding(std::size_t count) {
    fill("q", count);
    SimClient& client = open();
    client.send(amqp::BasicConsume{"q", "c"});
    sim_.settle();
    EXPECT_EQ(queue("q").unacked().count, count);
    return client;
  }

  sim::SimEngine sim_{{}, {.log_id = 1, .slice_percent = 10}};
  SimClient& admin_ = open();
};

TEST_F(Turns, ABurstToAWideFanoutIsSpreadOverTurnsAndAnotherPublisherGetsIn) {
  for (int number = 0; number < 500; ++number) {
    admin_.send(amqp::QueueDeclare{std::to_string(number)});
    admin_.send(amqp::QueueBind{.exchange = "amq.fanout"});
  }
  SimClient& other = open();
  other.send(amqp::ConfirmSelect{});
  for (int count = 0; count < 200; ++count) admin_.publish({"amq.fanout"}, "m");
  sim_.turn();
  other.publish({"", "0"}, "other");
  sim_.turn();
  sim_.turn();
  EXPECT_EQ(other.count<amqp::BasicAck>(), 1);
  EXPECT_LT(queue("1").ready().count, 20);
  sim_.settle();
  EXPECT_EQ(queue("499").ready().count, 200);
}

TEST_F(Turns, OneAckForManyLeavesThoseThatWereDeliveredMeanwhile) {
  SimClient& client = holding(kMany);
  client.send(amqp::BasicAck{0, true});
  sim_.turn();
  EXPECT_GT(queue("q").unacked().count, 0);
  admin_.publish({"", "q"}, "later");
  sim_.settle();
  EXPECT_EQ(queue("q").unacked().count, 1);
}

TEST_F(Turns, OneNackForManyKeepsTheirOrderAheadOfNewerMessages) {
  SimClient& client = holding(kMany);
  client.heard.messages.clear();
  client.send(amqp::BasicNack{kMany, true, true});
  sim_.turn();
  admin_.publish({"", "q"}, std::to_string(kMany));
  sim_.settle();
  ASSERT_EQ(client.heard.messages.size(), kMany + 1);
  for (std::size_t at = 0; at <= kMany; ++at) {
    ASSERT_EQ(client.heard.messages[at].body, std::to_string(at));
  }
}

TEST_F(Turns, AClientsNextRequestSeesAllThatItHasGivenBack) {
  SimClient& client = holding(kMany);
  client.send(amqp::BasicCancel{"c"});
  client.send(amqp::BasicRecover{true});
  client.send(amqp::QueueDeclare{.queue = "q", .passive = true});
  sim_.settle();
  EXPECT_EQ(client.heard.message_count, kMany);
}

TEST_F(Turns, AConsumerTimeOutGivesManyBack) {
  SimClient& client = holding(kMany);
  sim_.advance(30min - 1ms, 10min);
  EXPECT_THAT(client.heard.errors, IsEmpty());
  sim_.advance(1ms);
  EXPECT_THAT(client.heard.errors, ElementsAre(HasSubstr("timed out")));
  EXPECT_EQ(queue("q").ready().count, kMany);
}

TEST_F(Turns, APolicyShortensTheTimeOutOfWhatIsDeliveredAlready) {
  SimClient& client = holding(kMany);
  amqp::TableBuilder definition;
  definition.add("consumer-timeout", 5000);
  sim_.vhost().policies().put(
      broker::Policy::make("p", "q", "queues", 0, definition.view()).value());
  sim_.advance(5s - 1ms);
  EXPECT_THAT(client.heard.errors, IsEmpty());
  sim_.advance(1ms);
  EXPECT_THAT(client.heard.errors, ElementsAre(HasSubstr("5000 ms")));
}

TEST_F(Turns, AClientWithManyConsumersAndExclusiveQueuesIsGoneBeforeItHearsCloseOk) {
  SimClient& client = holding(kMany);
  for (int count = 0; count < 2000; ++count) {
    client.send(amqp::QueueDeclare{.exclusive = true, .no_wait = true});
    client.send(amqp::BasicConsume{.no_wait = true});
  }
  client.send(amqp::ConnectionClose{}, 0);
  for (bool busy = true; client.count<amqp::ConnectionCloseOk>() == 0; busy = sim_.turn()) {
    ASSERT_TRUE(busy);
  }
  EXPECT_EQ(sim_.vhost().queues().size(), 1);
  EXPECT_EQ(queue("q").ready().count, kMany);
}

TEST_F(Turns, AConsumerOnANewChannelComesAfterWhatItsConnectionHasAskedBefore) {
  fill("q", 4);
  SimClient& client = open();
  client.send(amqp::ChannelOpen{}, 2);
  client.send(amqp::BasicConsume{.queue = "q", .consumer_tag = "first"});
  client.send(amqp::BasicConsume{.queue = "q", .consumer_tag = "second"}, 2);
  client.send(amqp::BasicAck{4, true});
  sim_.settle();
  EXPECT_THAT(client.heard.errors, IsEmpty());
  EXPECT_EQ(client.heard.messages.size(), 4);
}

TEST_F(Turns, APublisherDoesNotWaitForACrowdOfConsumersThatLeave) {
  fill("q", 0);
  std::vector<SimClient*> crowd;
  while (crowd.size() < 20) crowd.emplace_back(&open())->send(amqp::BasicConsume{"q"});
  admin_.send(amqp::ConfirmSelect{});
  sim_.settle();
  fill("q", kMany);
  for (SimClient* client : crowd) client->hang_up();
  const auto confirms = admin_.count<amqp::BasicAck>();
  admin_.publish({"", "nowhere"}, "m");
  sim_.turn();
  sim_.turn();
  EXPECT_EQ(admin_.count<amqp::BasicAck>(), confirms + 1);
  EXPECT_GT(queue("q").unacked().count, 0);
}

TEST_F(Turns, AnAckWakesOnlyAFewOfManyStarvedConsumersAndEachGetsItsTurn) {
  constexpr std::size_t kConsumers = 1000;
  SimClient& client = open();
  client.send(amqp::BasicQos{0, 1, true});
  for (std::size_t number = 0; number < kConsumers; ++number) {
    fill(std::to_string(number), 2);
    client.send(amqp::BasicConsume{std::to_string(number), std::to_string(number)});
  }
  sim_.settle();
  const Work before = sim_.broker().meter().done();
  for (std::uint64_t tag = 1; tag < kConsumers; ++tag) {
    client.send(amqp::BasicAck{tag});
    sim_.settle();
  }
  EXPECT_LT((sim_.broker().meter().done() - before) / kConsumers, kConsumers * cost::kMessage);
  std::set<std::string> served;
  for (const auto& message : client.heard.messages) served.insert(message.consumer);
  EXPECT_EQ(served.size(), kConsumers);
}

TEST_F(Turns, ManyConnectionsAreServedBlockedAndEvicted) {
  broker::Vhost& vhost = sim_.broker().put_vhost("v", {});
  sim_.broker().users().grant("guest", "v", {".*", ".*", ".*"});
  std::vector<SimClient*> clients;
  while (clients.size() < 500) {
    SimClient& client = *clients.emplace_back(&sim_.open("v"));
    client.send(amqp::QueueDeclare{.exclusive = true});
    client.send(amqp::QueueBind{.exchange = "amq.fanout"});
    client.send(amqp::BasicConsume{.no_ack = true});
  }
  sim_.settle();
  clients[0]->publish({"amq.fanout"}, "m");
  sim_.settle();
  sim_.alarm = "low on disk";
  for (SimClient* client : clients) client->publish({"", "nowhere"}, "m");
  sim_.settle();
  sim_.alarm.clear();
  sim_.settle();
  sim_.broker().delete_vhost(vhost);
  sim_.settle();
  for (SimClient* client : clients) {
    ASSERT_EQ(client->heard.messages.size(), 1);
    ASSERT_EQ(client->count<amqp::ConnectionUnblocked>(), 1);
    ASSERT_THAT(client->heard.errors, ElementsAre(HasSubstr("vhost 'v' is deleted")));
  }
  EXPECT_THAT(admin_.heard.errors, IsEmpty());
}

TEST_F(Turns, NothingIsDeliveredOnceTheRightToReadIsGone) {
  SimClient& client = open();
  fill("q", 0);
  for (int count = 0; count < 2000; ++count) client.send(amqp::BasicConsume{"q"});
  sim_.settle();
  sim_.broker().users().grant("guest", "/", {".*", ".*", ""});
  fill("q", 10);
  EXPECT_EQ(client.count<amqp::BasicCancel>(), 2000);
  EXPECT_THAT(client.heard.messages, IsEmpty());
}

TEST_F(Turns, AHeartbeatThatTheBrokerWasTooBusyToReadStillCounts) {
  SimClient& alive = open("/", 1);
  SimClient& silent = open("/", 1);
  amqp::write_heartbeat(alive.to_broker);
  sim_.pass(10s);
  sim_.settle();
  EXPECT_FALSE(alive.is_closed());
  EXPECT_EQ(alive.heard.heartbeats, 1);
  EXPECT_TRUE(silent.is_closed());
}

}  // namespace
}  // namespace waybill::protocol::amqp091
