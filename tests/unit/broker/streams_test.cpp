#include <gtest/gtest.h>

#include "broker/streams/stream.h"
#include "sim_broker.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

using namespace std::chrono_literals;

class Streams : public testing::Test {
 protected:
  Streams() {
    amqp::TableBuilder arguments;
    arguments.add("x-queue-type", "stream");
    sim_.send(amqp::QueueDeclare{.queue = "s", .durable = true, .arguments = arguments.view()});
    sim_.settle();
  }

  [[nodiscard]] Stream& stream() const { return *static_cast<Queue&>(sim_.holder("s")).stream(); }

  void read_from(const auto& start, std::uint16_t prefetch, const std::string& tag = "reader") {
    amqp::TableBuilder arguments;
    arguments.add("x-stream-offset", start);
    sim_.send(amqp::BasicQos{0, prefetch});
    sim_.send(amqp::BasicConsume{.queue = "s", .consumer_tag = tag, .arguments = arguments.view()});
  }

  void publish(int count) {
    for (; count > 0; --count) sim_.publish({"", "s"}, {}, std::to_string(published_++));
  }

  /// The body of the first message since that second of the run.
  [[nodiscard]] std::string first_since(int second) {
    const auto start = floor<std::chrono::seconds>(SimBroker::kStartTime).time_since_epoch();
    sim_.reconnect();
    sim_.heard.messages.clear();
    read_from(amqp::Timestamp{static_cast<std::uint64_t>(start.count() + second)}, 1);
    sim_.run_until([this] { return !sim_.heard.messages.empty(); });
    return sim_.heard.messages.front();
  }

  SimBroker sim_;
  int published_ = 0;
};

TEST_F(Streams, WhatAReaderHasSeenOutlastsAnyPowerCut) {
  std::vector<std::string> seen;
  for (int cut = 0; cut < 40; ++cut) {
    sim_.heard.messages.clear();
    read_from("first", 1000);
    sim_.run_until([&] { return sim_.heard.messages.size() >= seen.size(); });
    ASSERT_TRUE(std::equal(seen.begin(), seen.end(), sim_.heard.messages.begin())) << cut;
    for (int turn = 0; turn <= cut % 8; ++turn) {
      publish(2);
      sim_.turn();
    }
    seen = sim_.heard.messages;
    sim_.crash();
    sim_.disk.power_on();
    sim_.start();
  }
  EXPECT_GT(seen.size(), 40);
  EXPECT_LT(seen.size(), published_) << "no cut came early enough to show anything";
}

TEST_F(Streams, ASeekByTimeIsExactThoughAnIndexedMessageIsGone) {
  for (int second = 0; second < 12; ++second) {
    publish(100);
    sim_.advance(1s);
  }
  const store::Page page = stream().log().browse({512}, 1, IfCold::wait);
  stream().queue().dispatcher().park_damaged(page.rows.at(0));
  for (int second = 0; second < 12; ++second) {
    EXPECT_EQ(first_since(second), std::to_string(100 * second));
  }
}

TEST_F(Streams, ASeekByTimeDoesNotWalkTheStream) {
  publish(20'000);
  sim_.advance(1s);
  publish(1);
  sim_.settle();
  const Work before = sim_.broker().meter().done();
  EXPECT_EQ(first_since(1), "20000");
  EXPECT_LT(sim_.broker().meter().done() - before, 20'000 * cost::kRowScan);
}

TEST_F(Streams, ReadersThatAreCaughtUpAskForNoTurns) {
  for (int reader = 0; reader < 100; ++reader) read_from("next", 10, std::to_string(reader));
  publish(3);
  sim_.settle();
  EXPECT_EQ(sim_.heard.messages.size(), 300);
  EXPECT_FALSE(sim_.broker().scheduler().has_tasks(Stage::deliveries));
}

TEST_F(Streams, AClockThatIsSetBackKeepsTheOrderAndTheSizeLimit) {
  publish(5);
  sim_.settle();
  sim_.step_clock(-1h);
  sim_.put_policy("s", amqp::TableBuilder().add("max-length-bytes", 3).view());
  publish(5);
  sim_.advance(1s);
  EXPECT_EQ(stream().first_offset(), 7);
  EXPECT_GE(stream().log().front()->stamp, ticks(SimBroker::kStartTime));
}

}  // namespace
}  // namespace waybill::broker
