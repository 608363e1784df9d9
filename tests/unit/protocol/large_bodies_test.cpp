// A large body is sent from where it lies, and the rest is copied wherever the socket stops.

#include <gtest/gtest.h>

#include "sim/sim_engine.h"

namespace waybill::protocol::amqp091 {
namespace {

TEST(LargeBodies, ArriveWholeAndInOrderWhereverTheSocketCutsThem) {
  constexpr std::size_t kPart = sim::SimClient::kFrameMax - amqp::kFrameOverhead;
  const sim::Seeds seeds = sim::seeds(10);
  for (auto seed = seeds.first; seed < seeds.end; ++seed) {
    SCOPED_TRACE(seed);
    sim::Random random(seed);
    sim::SimEngine sim;
    sim::SimClient& consumer = sim.open();
    sim::SimClient& publisher = sim.open();
    consumer.send(amqp::QueueDeclare{.queue = "q"});
    consumer.send(amqp::BasicConsume{.queue = "q", .no_ack = random.percent(50)});
    sim.settle();

    std::vector<std::string> bodies;
    for (const std::size_t size : {kPart - 1, kPart, kPart + 1, 10UL, 2 * kPart, (3 * kPart) + 5}) {
      std::string& body = bodies.emplace_back(size, '\0');
      for (std::size_t at = 0; at < size; at += 97) body[at] = static_cast<char>(random.below(256));
      publisher.publish({"", "q"}, body);
      // The first frames, a frame's edge, or anywhere.
      const std::array cuts{random.below(80), kPart + random.below(80), random.below(4 * kPart)};
      consumer.unread_bytes_max = cuts.at(random.below(cuts.size()));
      sim.settle();
      if (random.percent(30)) continue;
      consumer.set_reading(true);
      sim.settle();
    }
    consumer.set_reading(true);
    sim.settle();
    EXPECT_TRUE(
        std::ranges::equal(consumer.heard.messages, bodies, {}, &sim::SimClient::Message::body));
  }
}

}  // namespace
}  // namespace waybill::protocol::amqp091
