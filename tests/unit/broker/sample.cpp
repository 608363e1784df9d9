#include "sample.h"

#include <gmock/gmock.h>

#include "sample_features.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

using namespace std::chrono_literals;
using amqp::TableBuilder;
using testing::ElementsAre;

constexpr int kKept = 40;
constexpr WallTime kSampleTime = SimBroker::kStartTime + 1min;

void send_to(SimBroker& sim, const amqp::BasicPublish& to, std::string_view body,
             const TableBuilder& headers = {}, amqp::Properties properties = {}) {
  properties.headers = headers.view();
  properties.delivery_mode = 2;
  properties.message_id = body.substr(0, body.find('.'));
  sim.publish(to, properties, body);
}

void declare_sample(SimBroker& sim) {
  const auto declare = [&sim](std::string_view name, const TableBuilder& arguments = {}) {
    sim.send(amqp::QueueDeclare{.queue = name, .durable = true, .arguments = arguments.view()});
  };
  for (const char* name : {"kept", "twin", "used", "purged", "deleted", "ruled", "large"})
    declare(name);
  declare("ranked", TableBuilder().add("x-max-priority", 2).add("x-dedup-window", "1d"));
  declare("unique", TableBuilder().add("x-message-deduplication", true));
  declare("retried", TableBuilder().add("x-retry-schedule", "1h").add("x-track", "1d"));
  declare("counted", TableBuilder().add("x-queue-type", "quorum"));
  for (const char* name : {"kept", "twin"}) sim.send(amqp::QueueBind{name, "amq.fanout"});
  sim.send(
      amqp::ExchangeDeclare{.exchange = "later",
                            .type = "x-delayed-message",
                            .durable = true,
                            .arguments = TableBuilder().add("x-delayed-type", "topic").view()});
  sim.send(amqp::QueueBind{"used", "later", "a.#"});
  sim.put_policy("ruled", TableBuilder().add("dead-letter-exchange", "amq.direct").view());
  sim.broker().put_vhost("other", {"Another one", "a,b", "quorum"});
  sim.broker().users().put("reader", access::guest_password_hash(), {"monitoring"});
  sim.broker().users().grant("reader", "other", {"", "", "^a"});
  sim.broker().users().grant_topic("reader", "other", "amq.topic", {"", "", "^b"});
}

/// Once for the runs and the checkpoint, and once for the log after it.
void use_features(SimBroker& sim, const std::string& age) {
  send_to(sim, {"", "ranked"}, age + "-low", TableBuilder().add("x-publish-id", age));
  send_to(sim, {"", "ranked"}, age + "-high", {}, {.priority = 2});
  send_to(sim, {"", "unique"}, age, TableBuilder().add("x-deduplication-header", age));
  send_to(sim, {"", "ruled"}, age, {}, {.expiration = "7200000"});
  send_to(sim, {"later", "a.b"}, age,
          TableBuilder().add("x-delay", 3'600'000).add("x-schedule-key", age));
  for (const char* queue : {"retried", "counted"}) {
    send_to(sim, {"", queue}, age, {}, {.priority = age == "new" ? 9 : 0});
    sim.send(amqp::BasicGet{queue});
  }
  sim.send(amqp::BasicNack{0, true, true});
  send_to(sim, {"", "purged"}, age);
  sim.send(amqp::QueuePurge{"purged"});
  // Its body is kept apart, and is listed again by its release.
  send_to(sim, {"", "large"}, age + "-large" + std::string(300, '.'),
          TableBuilder().add("x-opt-delivery-delay", age == "old" ? 1 : 1000));
  sim.settle();
}

void expect_definitions(SimBroker& sim) {
  const Vhost* other = sim.broker().find_vhost("other");
  ASSERT_NE(other, nullptr);
  EXPECT_EQ(other->info().description + other->info().tags + other->info().default_queue_type,
            "Another onea,bquorum");
  const access::User* reader = sim.broker().users().find("reader");
  ASSERT_NE(reader, nullptr);
  EXPECT_TRUE(reader->has_tag("monitoring"));
  EXPECT_EQ(reader->grants.at("other").permission().read, "^a");
  EXPECT_FALSE(reader->allows_topic("other", "amq.topic", access::Access::read, "a"));
  EXPECT_EQ(sim.broker().find_vhost("/")->find_queue("deleted"), nullptr);
}

void expect_keys(SimBroker& sim) {
  for (const std::string age : {"old", "new"}) {
    send_to(sim, {"", "used"}, "repeat", TableBuilder().add("x-publish-id", age));
    send_to(sim, {"", "ranked"}, age + "-low");
    send_to(sim, {"", "unique"}, "repeat", TableBuilder().add("x-deduplication-header", age));
    const auto events = read_trace(*sim.broker().find_vhost("/"), age);
    ASSERT_GE(events.size(), 4);
    EXPECT_THAT((std::array{events[0].event, events[1].event, events[2].event, events[3].event}),
                ElementsAre(Event::published, Event::delivered, Event::returned, Event::scheduled));
  }
  sim.settle();
  EXPECT_THAT(sim.drain("ranked"),
              ElementsAre("old-high again", "new-high again", "old-low again", "new-low again"));
  EXPECT_THAT(sim.drain("unique"), ElementsAre("old again", "new again"));
  EXPECT_THAT(sim.drain("used"), ElementsAre());
  EXPECT_TRUE(sim.holder("later").scheduled().cancel("old"));
}

}  // namespace

sim::SimDisk::Contents make_sample() {
  SimBroker sim;
  declare_sample(sim);
  use_features(sim, "old");
  add_later_features(sim);
  send_to(sim, {"later", "nowhere"}, "parked", TableBuilder().add("x-delay", 1));
  for (int number = 0; number < kKept; ++number) {
    send_to(sim, {"amq.fanout"}, fmt::format("m{}", number));
    send_to(sim, {"", "used"}, "x" + std::string(250, '.'));
    (void)sim.drain("used");
  }
  while (sim.now < kSampleTime) sim.advance(1s);
  sim.stop();

  sim.start();
  use_features(sim, "new");
  send_to(sim, {"", "deleted"}, "gone");
  sim.send(amqp::QueueDelete{"deleted"});
  sim.settle();
  sim.broker().store().mirror().record_stop();
  sim.settle();
  sim.crash();
  lead_and_die(sim.disk, sim.now);
  auto files = sim.disk.contents();
  files["0000009001.scratch"] = files["0000009002.partial"] = "left over";
  return files;
}

std::vector<std::string> inventory(SimBroker& sim) {
  std::vector<Holder*> holders;
  for (const auto& [name, vhost] : sim.broker().vhosts()) {
    for (const auto& entry : vhost->queues()) holders.push_back(entry.second.get());
    for (const auto& entry : vhost->exchanges()) {
      if (entry.second->delayed()) holders.push_back(entry.second.get());
    }
  }
  std::vector<std::string> items;
  for (Holder* holder : holders) {
    for (const State state : {State::ready, State::scheduled, State::parked}) {
      for (const std::string& item : sim.peek(*holder, state)) {
        items.push_back(fmt::format("{} {} {}: {}", holder->vhost().name(), holder->name(),
                                    static_cast<int>(state), item));
      }
    }
  }
  std::ranges::sort(items);
  return items;
}

void expect_whole_sample(const sim::SimDisk::Contents& files, int version) {
  SimBroker sim(2, files, kSampleTime);
  expect_definitions(sim);
  expect_keys(sim);
  std::vector<std::string> kept;
  for (int number = 0; number < kKept; ++number) kept.push_back(fmt::format("m{} again", number));
  EXPECT_EQ(sim.drain("kept"), kept);
  EXPECT_EQ(sim.drain("twin"), kept);
  EXPECT_THAT(sim.drain("counted"), ElementsAre("new again #1", "old again #1"));
  EXPECT_THAT(sim.drain("purged"), ElementsAre());
  EXPECT_THAT(sim.peek(sim.holder("later"), State::parked), ElementsAre("parked unroutable"));

  sim.advance(1h - 1us);
  EXPECT_THAT(sim.drain("retried"), ElementsAre("old again #1"));
  EXPECT_THAT(sim.drain("used"), ElementsAre());
  sim.advance(1us);
  EXPECT_THAT(sim.drain("retried"), ElementsAre("new again #1"));
  EXPECT_THAT(sim.drain("used"), ElementsAre("new"));
  sim.advance(1h);
  EXPECT_THAT(sim.peek(sim.holder("ruled"), State::parked),
              ElementsAre("old unroutable", "new unroutable"));
  if (version >= 2) {
    EXPECT_THAT(sim.drain("large"), ElementsAre("old-large again", "new-large"));
    SimBroker again(3, files, kSampleTime);
    expect_later_features(again);
  }
}

}  // namespace waybill::broker
