#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "sim_broker.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

using namespace std::chrono_literals;
using amqp::TableBuilder;
using testing::ElementsAre;

class LargeBody : public testing::Test {
 protected:
  static constexpr std::size_t kBytes = 100'000;

  void declare(std::string_view queue, const TableBuilder& arguments = {}, bool durable = true) {
    sim_.send(
        amqp::QueueDeclare{.queue = queue, .durable = durable, .arguments = arguments.view()});
  }
  void publish(const amqp::BasicPublish& to, const TableBuilder& headers, std::uint8_t mode = 2) {
    sim_.publish(to, {.headers = headers.view(), .delivery_mode = mode},
                 "big" + std::string(kBytes, '.'));
    sim_.settle();
  }
  static TableBuilder delayed() { return TableBuilder().add("x-opt-delivery-delay", 1000); }

  Acted act_on_parked(std::string_view queue, Action action) {
    std::optional<Acted> acted;
    act(sim_.holder(queue), {action}, [&](const Acted& result) { acted = result; });
    sim_.run_until([&] { return acted.has_value(); });
    return *acted;
  }
  /// Long enough for checkpoints and compaction.
  void rest() {
    for (int second = 0; second < 8; ++second) sim_.advance(1s);
  }
  void cut_power() {
    sim_.crash();
    sim_.disk.power_on();
    sim_.start();
  }
  [[nodiscard]] std::uint64_t logged() const {
    return sim_.broker().store().figures().bytes_written;
  }

  SimBroker sim_;
};

TEST_F(LargeBody, IsWrittenOnceThroughADelayRetriesParkingAReplayAndDeadLettering) {
  declare("work", TableBuilder().add("x-retry-schedule", "1s,1s,1s,1s,1s,1s"));
  declare("dead");
  publish({"", "work"}, delayed());
  for (std::uint64_t tag = 1; tag <= 7; ++tag) {
    sim_.advance(1s);
    sim_.send(amqp::BasicGet{"work"});
    sim_.send(amqp::BasicNack{tag, false, true});
    rest();
  }
  EXPECT_THAT(sim_.peek(sim_.holder("work"), State::parked), ElementsAre("big delivery_limit"));
  EXPECT_EQ(act_on_parked("work", Action::replay).count, 1);
  sim_.put_policy("work", TableBuilder()
                              .add("message-ttl", 1)
                              .add("dead-letter-exchange", "")
                              .add("dead-letter-routing-key", "dead")
                              .view());
  rest();
  EXPECT_LT(logged(), kBytes * 6 / 5);
  EXPECT_LT(sim_.disk.used_bytes(), kBytes * 3 / 2);

  cut_power();
  EXPECT_THAT(sim_.drain("dead"), ElementsAre("big again work/expired"));
  rest();
  EXPECT_LT(sim_.disk.used_bytes(), kBytes / 2) << "the body outlasts its last message";
}

TEST_F(LargeBody, StaysUntilTheLastCopyOfADelayedFanoutIsGone) {
  for (const std::uint8_t mode : {1, 2}) {
    SCOPED_TRACE(mode);
    for (int queue = 0; queue < 20; ++queue) {
      declare(std::to_string(queue));
      sim_.send(amqp::QueueBind{std::to_string(queue), "amq.fanout"});
    }
    publish({"amq.fanout"}, delayed(), mode);
    rest();
    EXPECT_LT(sim_.broker().store().congestion().load(), kBytes * mode * 6 / 5);
    for (int queue = 0; queue < 20; ++queue) {
      EXPECT_THAT(sim_.drain(std::to_string(queue)), ElementsAre("big"));
      if (queue % 6 == 0) rest();
    }
    rest();
    EXPECT_LT(sim_.disk.used_bytes(), kBytes / 2);
  }
}

TEST_F(LargeBody, IsCopiedWhereADeadLetterChangesItsDurability) {
  const auto dying =
      TableBuilder().add("x-message-ttl", 1000).add("x-dead-letter-exchange", "amq.fanout");
  declare("passing", dying, false);
  declare("kept");
  declare("unkept", {}, false);
  for (const char* queue : {"kept", "unkept"}) sim_.send(amqp::QueueBind{queue, "amq.fanout"});
  publish({"", "passing"}, {});
  rest();
  EXPECT_THAT(sim_.drain("unkept"), ElementsAre("big passing/expired"));
  cut_power();
  EXPECT_THAT(sim_.drain("kept"), ElementsAre("big again passing/expired"));
}

TEST_F(LargeBody, KeepsItsFirstIdThroughRetries) {
  declare("work", TableBuilder().add("x-retry-schedule", "1s,1s"));
  const MessageId first = sim_.broker().store().next_id();
  publish({"", "work"}, {});
  for (std::uint64_t tag = 1; tag <= 3; ++tag) {
    sim_.send(amqp::BasicGet{"work"});
    sim_.send(amqp::BasicNack{tag, false, true});
    sim_.advance(1s);
  }
  std::optional<PeekPage> page;
  peek(sim_.holder("work"), State::parked, {}, {1, 0},
       [&](PeekPage found) { page = std::move(found); });
  sim_.run_until([&] { return page.has_value(); });
  EXPECT_EQ(page->items.at(0).first_id, first);
  EXPECT_GT(page->items.at(0).id, first);
}

TEST_F(LargeBody, ThatIsDamagedIsParkedAndNeverReplayedWhileTheOthersGoOn) {
  declare("work");
  sim_.publish({"", "work"}, {.delivery_mode = 2}, "before");
  publish({"", "work"}, {});
  sim_.publish({"", "work"}, {.delivery_mode = 2}, "after");
  rest();
  for (const auto& [name, bytes] : sim_.disk.contents()) {
    if (const auto at = bytes.find("big...."); at != std::string::npos) {
      sim_.disk.flip_bit(name, (at + kBytes / 2) * 8);
    }
  }
  EXPECT_THAT(sim_.drain("work"), ElementsAre("before", "after"));
  EXPECT_EQ(sim_.broker().statistics().totals.damaged, 1);
  EXPECT_EQ(act_on_parked("work", Action::replay).count, 0);
  cut_power();
  EXPECT_THAT(sim_.peek(sim_.holder("work"), State::parked), ElementsAre("big damaged"));
  EXPECT_EQ(act_on_parked("work", Action::discard).count, 1);
}

TEST(MessageHead, KeepsEveryNote) {
  const Message message{.exchange = "x",
                        .routing_key = "k",
                        .properties = amqp::kNoProperties,
                        .parked_for = Reason::cycle,
                        .notes = {{1, 2}, 3, "hidden", "targets", MessageId{4}, "annotations"}};
  std::string head(message.head_size(), '\0');
  message.encode_head(head.data());
  const Message back = Message::decode({store::Content::State::sound, head}, {});
  const auto fields = [](const Message& of) {
    const Message::Notes& notes = of.notes;
    return std::tuple(of.exchange, of.routing_key, of.properties, of.parked_for, of.format,
                      notes.tries, notes.retry_at, notes.hidden_keys, notes.targets, notes.first_id,
                      notes.annotations);
  };
  EXPECT_TRUE(fields(back) == fields(message));
}

}  // namespace
}  // namespace waybill::broker
