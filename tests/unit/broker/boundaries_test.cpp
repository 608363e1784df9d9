#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "sim_broker.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

using namespace std::chrono_literals;
using amqp::TableBuilder;
using std::chrono::milliseconds;
using testing::ElementsAre;
using testing::IsEmpty;

class Clock : public testing::Test {
 protected:
  Clock() { declare("out"); }

  void declare(std::string_view queue, const TableBuilder& arguments = {}) {
    sim_.send(amqp::QueueDeclare{.queue = queue, .durable = true, .arguments = arguments.view()});
  }
  static TableBuilder dying_to_out() {
    return TableBuilder().add("x-dead-letter-exchange", "").add("x-dead-letter-routing-key", "out");
  }

  void publish(const amqp::BasicPublish& to, std::string_view body, const char* header,
               milliseconds delay) {
    TableBuilder headers;
    headers.add(header, delay.count());
    sim_.publish(to, {.headers = headers.view(), .delivery_mode = 2}, body);
  }
  void publish_expiring(std::string_view queue, std::string_view body, milliseconds lifetime) {
    const auto expiration = std::to_string(lifetime.count());
    sim_.publish({"", queue}, {.delivery_mode = 2, .expiration = expiration}, body);
  }

  void stay_down_for(Duration span) {
    sim_.settle();
    sim_.crash();
    sim_.disk.power_on();
    sim_.now += span;
    sim_.start();
  }

  SimBroker sim_;
};

TEST_F(Clock, ADelayKeepsItsMicrosecondAcrossARestart) {
  publish({"", "out"}, "reminder", "x-opt-delivery-delay", 24h);
  stay_down_for(10h);
  sim_.advance(14h - 1us);
  EXPECT_THAT(sim_.drain("out"), IsEmpty());
  sim_.advance(1us);
  EXPECT_THAT(sim_.drain("out"), ElementsAre("reminder"));
}

TEST_F(Clock, WhatFellDueWhileDownFiresInDueOrderAcrossHolders) {
  declare("ttl", dying_to_out());
  TableBuilder delaying;
  sim_.send(amqp::ExchangeDeclare{.exchange = "later",
                                  .durable = true,
                                  .arguments = delaying.add("x-delayed-exchange", true).view()});
  sim_.send(amqp::QueueBind{"out", "later"});
  // More than one turn fires, in stretches longer than one holder's share of a turn.
  constexpr int kCount = 4800;
  std::vector<std::string> expected(kCount);
  for (int at = 0; at < kCount; ++at) {
    const int due = at * 7 % kCount;
    const int holder = (due < kCount / 2 ? due : due / 600) % 3;
    const auto body = std::to_string(due);
    expected[due] = holder == 2 ? body + " ttl/expired" : body;
    if (holder == 0) publish({"", "out"}, body, "x-opt-delivery-delay", milliseconds(1 + due));
    if (holder == 1) publish({"later"}, body, "x-delay", milliseconds(1 + due));
    if (holder == 2) publish_expiring("ttl", body, milliseconds(1 + due));
  }
  stay_down_for(1h);
  sim_.disk.faults.cold_percent = 10;
  EXPECT_EQ(sim_.drain("out"), expected);
}

TEST_F(Clock, SettingItBackReleasesNothingEarlyAndHoldsUpNothingNew) {
  publish({"", "out"}, "old", "x-opt-delivery-delay", 1s);
  sim_.advance(-1h);
  publish({"", "out"}, "new", "x-opt-delivery-delay", 1s);
  sim_.advance(1s);
  EXPECT_THAT(sim_.drain("out"), ElementsAre("new"));
  sim_.advance(1h - 1us);
  EXPECT_THAT(sim_.drain("out"), IsEmpty());
  sim_.advance(1us);
  EXPECT_THAT(sim_.drain("out"), ElementsAre("old"));
}

TEST_F(Clock, AMessageThatWasOutAtItsDeadlineStillExpiresWhenTheClockGetsThereAgain) {
  declare("ttl", dying_to_out());
  publish_expiring("ttl", "m", 1s);
  sim_.send(amqp::BasicGet{"ttl"});
  sim_.advance(2s);
  sim_.advance(-1h);
  sim_.send(amqp::BasicReject{1, true});
  sim_.advance(1h);
  EXPECT_THAT(sim_.drain("out"), ElementsAre("m ttl/expired"));
}

TEST_F(Clock, AQueueTtlIsNotHeldUpByMessagesFromBeforeARestartThatSetItBack) {
  declare("ttl", dying_to_out().add("x-message-ttl", 1000));
  sim_.publish({"", "ttl"}, {.delivery_mode = 2}, "old");
  stay_down_for(-1h);
  sim_.publish({"", "ttl"}, {}, "new");
  sim_.advance(1s);
  EXPECT_THAT(sim_.drain("out"), ElementsAre("new ttl/expired"));
}

TEST_F(Clock, AStepEitherWayDoesNotChangeWhenAnUnusedQueueEnds) {
  const auto exists = [this] { return sim_.broker().find_vhost("/")->find_queue("q") != nullptr; };
  for (const Duration step : {1h, -1h}) {
    declare("q", TableBuilder().add("x-expires", 30 * 60'000));
    sim_.advance(10min);
    sim_.step_clock(step);
    sim_.advance(20min - 1us);
    EXPECT_TRUE(exists());
    sim_.advance(1us);
    EXPECT_FALSE(exists());
  }
}

}  // namespace
}  // namespace waybill::broker
