// Long work goes on over many turns, and is whole after a power cut in any of them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "broker/routing/bindings.h"
#include "sim_broker.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

using namespace std::chrono_literals;
using amqp::TableBuilder;

class Slices : public testing::Test {
 protected:
  static constexpr int kMany = 1500;

  static Queue& declare(Vhost& vhost, const std::string& name, const TableBuilder& arguments = {}) {
    return **vhost.declare_queue(
        {.name = name, .durable = true, .arguments = std::string(arguments.view().raw())});
  }
  [[nodiscard]] Vhost& root() const { return *sim_.broker().find_vhost("/"); }
  [[nodiscard]] std::size_t catalog_size() const { return sim_.broker().store().catalog().size(); }

  /// As far as it has got, which must not be the end.
  void commit_and_cut_power() {
    store::Store& store = sim_.broker().store();
    const store::Offset end = store.request_sync();
    while (store.commit_offset() < end) sim_.turn();
    EXPECT_TRUE(sim_.broker().scheduler().has_tasks(Stage::background));
    sim_.crash();
    sim_.disk.power_on();
    sim_.start();
  }

  SimBroker sim_{1, {}, SimBroker::kStartTime, 20};
};

TEST_F(Slices, APolicyReachesEveryQueueAlsoIfItChangesOnTheWay) {
  for (int queue = 0; queue < kMany; ++queue) declare(root(), std::to_string(queue));
  const auto limit_to = [this](std::int64_t length) {
    root().policies().put(
        *Policy::make("p", ".", "queues", 0, TableBuilder().add("max-length", length).view()));
  };
  limit_to(1);
  for (int turn = 0; turn < 5; ++turn) sim_.turn();
  ASSERT_TRUE(root().policies().is_spreading());
  limit_to(2);
  root().delete_queue(*root().find_queue("700"));
  sim_.run_until([this] { return !root().policies().is_spreading(); });
  for (const auto& [name, queue] : root().queues())
    ASSERT_EQ(queue->settings().max_length, 2) << name;
}

TEST_F(Slices, AQueueWithManyBindingsIsGoneAtOnceAndLeavesNothing) {
  Exchange& exchange = **root().declare_exchange({.name = "x", .type = "topic", .durable = true});
  declare(root(), "other");
  const std::size_t before = catalog_size();
  Queue& queue = declare(root(), "q");
  for (int key = 0; key < kMany * 4; ++key) {
    ASSERT_TRUE(Bindings::bind(exchange, queue, fmt::format("{}.#", key), {}));
  }
  sim_.settle();
  root().delete_queue(queue);
  sim_.publish({"x", "999.a", true}, {}, "late");
  sim_.turn();
  EXPECT_THAT(sim_.heard.messages, testing::ElementsAre("returned late"));
  commit_and_cut_power();
  EXPECT_EQ(root().find_queue("q"), nullptr);
  EXPECT_TRUE(root().find_exchange("x")->bindings().empty());
  EXPECT_EQ(catalog_size(), before);
}

TEST_F(Slices, ADeletedVhostStaysDeletedBesideANewOneOfItsName) {
  const std::size_t before = catalog_size();
  Vhost& old = sim_.broker().put_vhost("shop", {});
  const std::size_t of_a_vhost = catalog_size() - before;
  for (int number = 0; number < kMany; ++number) {
    Queue& queue = declare(old, std::to_string(number));
    ASSERT_TRUE(Bindings::bind(*old.find_exchange("amq.fanout"), queue, "", {}));
    queue.make_ready({.properties = amqp::kNoProperties, .body = {1, "m"}}, sim_.now, true);
  }
  sim_.settle();
  sim_.broker().delete_vhost(old);
  declare(sim_.broker().put_vhost("shop", {}), "1");
  commit_and_cut_power();
  const Vhost& shop = *sim_.broker().find_vhost("shop");
  EXPECT_EQ(shop.queues().size(), 1);
  EXPECT_EQ(shop.find_queue("1")->ready().count, 0);
  for (int second = 0; second < 8; ++second) sim_.advance(1s);
  EXPECT_EQ(catalog_size(), before + of_a_vhost + 1);
  EXPECT_LT(sim_.disk.used_bytes(), 50'000);
}

/// The parameter is how many milliseconds after the burst the timer is due.
class OccasionalTimer : public Slices, public testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(, OccasionalTimer, testing::Values(0, 5));

TEST_P(OccasionalTimer, PassesABurstOverManyQueues) {
  const auto delayed_by = [](int milliseconds) {
    return TableBuilder().add("x-opt-delivery-delay", milliseconds);
  };
  for (int queue = 0; queue < 100; ++queue) {
    ASSERT_TRUE(Bindings::bind(*root().find_exchange("amq.fanout"),
                               declare(root(), std::to_string(queue)), "", {}));
  }
  const Queue& quiet = declare(root(), "quiet");
  for (int sent = 0; sent < 50; ++sent)
    sim_.publish({"amq.fanout"}, {.headers = delayed_by(1000).view()}, "burst");
  sim_.publish({"", "quiet"}, {.headers = delayed_by(1000 + GetParam()).view()}, "tick");
  sim_.settle();
  sim_.now += 1s;
  for (int turn = 0; turn < 8; ++turn, sim_.now += 1ms) sim_.turn();
  sim_.run_until([&] { return quiet.ready().count == 1; });
  EXPECT_LT(sim_.broker().statistics().lateness.figures(sim_.now).fired, 2500);
}

TEST_F(Slices, ManyRequeuedMessagesKeepTheirOrderAndCanBePurged) {
  constexpr std::uint64_t kCount = 5000;
  const Queue& queue = declare(root(), "q");
  std::vector<std::string> again;
  for (std::uint64_t sent = 0; sent < kCount; ++sent) {
    sim_.publish({"", "q"}, {.delivery_mode = 2}, std::to_string(sent));
    again.push_back(fmt::format("{} again", sent));
  }
  sim_.send(amqp::BasicConsume{"q", "worker"});
  sim_.settle();
  sim_.heard.messages.clear();
  sim_.send(amqp::BasicNack{kCount, true, true});
  sim_.settle();
  EXPECT_TRUE(sim_.heard.messages == again);

  sim_.reconnect();
  sim_.settle();
  sim_.send(amqp::BasicGet{"q"});
  sim_.send(amqp::QueuePurge{"q"});
  sim_.settle();
  EXPECT_EQ(queue.ready().count, 0);
  sim_.crash();
  sim_.start();
  EXPECT_THAT(sim_.drain("q"), testing::ElementsAre("0 again"));
}

}  // namespace
}  // namespace waybill::broker
