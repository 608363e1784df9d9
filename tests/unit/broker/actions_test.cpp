#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>

#include "broker/history/copies.h"
#include "broker/inspection/summary.h"
#include "sim_broker.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

using namespace std::chrono_literals;
using amqp::TableBuilder;

/// A broker with short slices, and the traced queues "from" and "to".
class Inspected {
 public:
  explicit Inspected(std::uint64_t seed = 1) : sim(seed, {}, SimBroker::kStartTime, 10) {
    const auto arguments = TableBuilder().add("x-track", "1h").add("x-on-reject", "park");
    for (const char* queue : {"from", "to"}) {
      sim.send(amqp::QueueDeclare{.queue = queue, .durable = true, .arguments = arguments.view()});
    }
  }

  void publish(std::string_view id, std::string_view body, const TableBuilder& headers = {}) {
    sim.publish({"", "from"}, {.headers = headers.view(), .delivery_mode = 2, .message_id = id},
                body);
  }
  void park(int count) {
    for (int got = 0; got < count; ++got) sim.send(amqp::BasicGet{"from"});
    sim.send(amqp::BasicNack{0, true, false});
    sim.settle();
  }

  SimBroker sim;
};

void expect_each_message_once_after_a_power_cut(std::uint64_t seed, State state) {
  constexpr int kMessages = 120;
  sim::Random random(seed);
  Inspected broker(seed);
  SimBroker& sim = broker.sim;
  TableBuilder headers;
  if (state == State::scheduled) headers.add("x-opt-delivery-delay", 1'000'000);
  std::vector<std::string> names;
  for (int number = 0; number < kMessages; ++number) {
    const std::string& name = names.emplace_back(std::to_string(number));
    broker.publish(name, name + std::string(number % 10 == 0 ? 5000 : 0, '.'), headers);
  }
  broker.park(state == State::parked ? kMessages : 0);

  act(sim.holder("from"), {.action = Action::move, .state = state, .to = sim.holder("to").id()},
      [](const Acted&) {});
  const auto& to = static_cast<Queue&>(sim.holder("to"));
  for (const auto moved = random.between(1, kMessages); to.ready().count < moved;) sim.turn();
  sim.crash();
  sim.disk.power_on();
  sim.start();
  sim.settle();

  for (const std::string& name : names) {
    ASSERT_EQ(find_copies(*sim.broker().find_vhost("/"), name).size(), 1) << name;
  }
  std::vector<std::string> found = sim.peek(sim.holder("to"), State::ready);
  std::ranges::copy(sim.peek(sim.holder("from"), state), std::back_inserter(found));
  for (std::string& item : found) item.resize(item.find(' '));
  EXPECT_EQ(found, names);
}

TEST(Actions, APowerCutLeavesEachMovedMessageInOnePlaceAndInOrder) {
  const sim::Seeds seeds = sim::seeds(4);
  for (auto seed = seeds.first; seed < seeds.end; ++seed) {
    for (const State state : {State::ready, State::scheduled, State::parked}) {
      SCOPED_TRACE(fmt::format("seed {}, state {}", seed, static_cast<int>(state)));
      expect_each_message_once_after_a_power_cut(seed, state);
    }
  }
}

TEST(Actions, AMoveWhoseTargetIsDeletedLeavesTheRest) {
  Inspected broker;
  SimBroker& sim = broker.sim;
  for (int number = 0; number < 200; ++number) broker.publish("id", "body");
  sim.settle();
  auto& to = static_cast<Queue&>(sim.holder("to"));
  std::optional<Acted> acted;
  act(sim.holder("from"), {.action = Action::move, .state = State::ready, .to = to.id()},
      [&](const Acted& result) { acted = result; });
  while (to.ready().count == 0) sim.turn();
  to.vhost().delete_queue(to);
  sim.run_until([&] { return acted.has_value(); });
  EXPECT_GT(acted->skipped[Skip::unroutable], 0);
  EXPECT_EQ(acted->skipped[Skip::unroutable], 200 - acted->count);
  EXPECT_EQ(sim.drain("from").size(), 200 - acted->count);
}

TEST(Search, GivesShortPagesAndShortTurnsAndStillReadsLargeBodiesWhole) {
  Inspected broker;
  SimBroker& sim = broker.sim;
  for (int number = 0; number < 300; ++number) {
    broker.publish("id", std::string(number % 100 == 0 ? 2'000'000 : 0, '.') +
                             (number % 200 == 0 ? "Needle" : "hay"));
  }
  sim.advance(5s);
  const WorkMeter& meter = sim.broker().meter();
  std::vector<std::size_t> page_sizes;
  for (std::optional<Cursor> next = Cursor(); next;) {
    std::optional<PeekPage> page;
    peek(sim.holder("from"), State::ready, *next, {.messages = 10, .work = 100'000},
         [&](PeekPage found) { page = std::move(found); }, {.match = "needle"});
    while (!page) {
      const Work before = meter.done();
      sim.turn();
      ASSERT_LT(meter.done() - before, 200'000);
    }
    page_sizes.push_back(page->items.size());
    next = page->next;
  }
  EXPECT_EQ(std::reduce(page_sizes.begin(), page_sizes.end()), 2);
  EXPECT_THAT(page_sizes, testing::Contains(0));
}

TEST(Summary, WithMoreErrorsThanFitCountsTheCommonOnesExactly) {
  Inspected broker;
  constexpr int kMessages = 600;
  for (int number = 0; number < kMessages; ++number) {
    const bool common = number >= 300 && number % 2 == 0;
    broker.publish("id", "body",
                   TableBuilder().add("x-last-error", common ? "common" : std::to_string(number)));
  }
  broker.park(kMessages);
  std::optional<std::vector<ParkedCount>> counts;
  summarise_parked(broker.sim.holder("from"), 10 * kParkedCountBytes,
                   [&](std::vector<ParkedCount> found) { counts = std::move(found); });
  broker.sim.run_until([&] { return counts.has_value(); });

  EXPECT_LE(counts->size(), 10);
  std::uint64_t total = 0;
  for (const ParkedCount& counted : *counts) {
    total += counted.count;
    EXPECT_TRUE(counted.other || counted.count == (counted.error == "common" ? 150 : 1));
  }
  EXPECT_EQ(total, kMessages);
  EXPECT_THAT(*counts, testing::Contains(testing::Field(&ParkedCount::error, "common")));
}

}  // namespace
}  // namespace waybill::broker
