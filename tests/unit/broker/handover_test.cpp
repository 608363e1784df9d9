#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "broker/handover/carried_keys.h"
#include "broker/handover/loan.h"
#include "sim_broker.h"
#include "wire/amqp091/names.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

/// Two brokers with the deduplicated queue "q", and what `waybill migrate` does between them.
class Handover {
 public:
  explicit Handover(std::uint64_t seed)
      : source(seed, {}, SimBroker::kStartTime, 10),
        target(seed + 1'000'000, {}, SimBroker::kStartTime, 10),
        random_(seed) {
    amqp::TableBuilder arguments;
    arguments.add("x-dedup-window", "1h").add("x-on-reject", "park");
    for (SimBroker* end : {&source, &target}) {
      end->send(amqp::QueueDeclare{.queue = "q", .durable = true, .arguments = arguments.view()});
      end->settle();
    }
  }

  static void publish(SimBroker& to, int number, std::int64_t delay = 0) {
    const std::string id = std::to_string(number);
    amqp::TableBuilder headers;
    if (delay > 0) headers.add(amqp::header::kDeliveryDelay, delay);
    to.publish({"", "q"}, {.headers = headers.view(), .delivery_mode = 2, .message_id = id},
               id + std::string(number % 50 == 0 ? 5000 : 0, '.'));
  }

  /// The power may fail at either end. False if nothing was left to lend.
  bool move_window(State state) {
    lend(source.holder("q"));
    std::optional<PeekPage> page;
    peek(source.holder("q"), state, {},
         {.messages = random_.between(1, 20), .body_bytes = SIZE_MAX, .as_parcels = true},
         [&page](PeekPage found) { page = std::move(found); });
    source.run_until([&] { return page.has_value(); });
    MessageIds ids;
    for (const Peeked& item : page->items) {
      target.publish({amqp::kHandoverExchange, "q"}, {.headers = amqp::Table(item.parcel)},
                     item.body);
      ids.push_back(item.id);
    }
    if (may_lose_power(target)) return true;
    std::ranges::sort(ids);
    act(source.holder("q"), {Action::hand_over, state, {std::make_shared<MessageIds>(ids)}},
        [](const Acted&) {});
    return may_lose_power(source) || !ids.empty();
  }

  /// More keys arrive meanwhile, which push the earlier ones out of memory.
  void move_keys(int& next_number) {
    KeyExport keys(source.holder("q").vhost(), 0);
    keys.include(static_cast<Queue&>(source.holder("q")));
    for (Progress progress = Progress::more; progress != Progress::done;) {
      std::string read;
      progress = keys.read(source.broker(), read);
      for (std::size_t at = 0; at < read.size(); at += kKeyBatchBytesMax) {
        hand_to_target(amqp::kHandoverOfKeys, "", read.substr(at, kKeyBatchBytesMax));
      }
      for (auto more = random_.below(30); more > 0; --more) publish(source, next_number++);
      source.turn();
    }
    for (const auto& [name, lineages] : keys.lineages()) {
      hand_to_target(amqp::kHandoverOfLineages, name, lineages.encoded());
    }
    target.settle();
  }

  SimBroker source;
  SimBroker target;

 private:
  void hand_to_target(std::string_view what, std::string_view name, std::string_view body) {
    amqp::TableBuilder headers;
    headers.add(amqp::header::kHandover, what);
    target.publish({amqp::kHandoverExchange, name}, {.headers = headers.view()}, body);
  }

  bool may_lose_power(SimBroker& end) {
    const bool loses = random_.percent(20);
    for (auto turns = random_.below(6); loses && turns > 0; --turns) end.turn();
    if (loses) {
      end.crash();
      end.disk.power_on();
      end.start();
    }
    end.settle();
    return loses;
  }

  sim::Random random_;
};

TEST(Handover, PowerCutsAtEitherEndLoseRepeatAndChangeNothing) {
  const sim::Seeds seeds = sim::seeds(4);
  for (auto seed = seeds.first; seed < seeds.end; ++seed) {
    SCOPED_TRACE(seed);
    Handover move(seed);
    for (int number = 0; number < 150; ++number) {
      Handover::publish(move.source, number, number % 3 == 0 ? 1'000'000 - number : 0);
    }
    for (int got = 0; got < 30; ++got) move.source.send(amqp::BasicGet{"q"});
    move.source.send(amqp::BasicNack{0, true, false});
    move.source.settle();
    for (const State state : {State::ready, State::scheduled, State::parked}) {
      const std::vector<std::string> before = move.source.peek(move.source.holder("q"), state);
      ASSERT_GE(before.size(), 30);
      while (move.move_window(state)) {
      }
      EXPECT_EQ(move.target.peek(move.target.holder("q"), state), before);
      EXPECT_THAT(move.source.peek(move.source.holder("q"), state), testing::IsEmpty());
    }
  }
}

TEST(Handover, EveryKeyArrivesThoughKeysLeaveTheMemoryMeanwhile) {
  const sim::Seeds seeds = sim::seeds(4);
  for (auto seed = seeds.first; seed < seeds.end; ++seed) {
    SCOPED_TRACE(seed);
    constexpr int kKeys = 700;
    Handover move(seed);
    int number = 0;
    while (number < kKeys) Handover::publish(move.source, number++);
    move.source.catch_up();
    move.move_keys(number);
    move.target.crash();
    move.target.disk.power_on();
    move.target.start();
    for (number = -1; number < kKeys; ++number) Handover::publish(move.target, number);
    EXPECT_THAT(move.target.drain("q"), testing::ElementsAre("-1"));
  }
}

}  // namespace
}  // namespace waybill::broker
