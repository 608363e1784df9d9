// A session needs no socket and no frames.

#include <gmock/gmock.h>

#include "session/consumer_links.h"
#include "session/publisher_link.h"
#include "session/topology.h"
#include "sim/sim_engine.h"

namespace waybill::session {
namespace {

using testing::ElementsAre;

struct Bodies final : DeliverySink {
  bool has_room() override { return true; }
  void deliver(ConsumerLink& /*link*/, std::uint64_t /*tag*/, const broker::Message& message,
               bool /*redelivered*/) override {
    all.emplace_back(message.body.bytes);
  }

  std::vector<std::string> all;
};

class InProcess : public testing::Test {
 protected:
  Result<broker::Published> publish(std::string_view body) {
    amqp::Properties properties;
    properties.delivery_mode = 2;
    EXPECT_EQ(publisher_.admit(), Admission::admitted);
    return publisher_.publish("", {"q", encode_properties(properties), properties, body});
  }

  sim::SimEngine sim_;
  Sessions& sessions_ = sim_.engine().sessions();
  Session session_{sessions_, sessions_.new_id(), sim_.vhost(), {"guest"}};
  broker::Queue& queue_ = **Topology(session_).declare_queue({.name = "q", .durable = true}, false);
  PublisherLink publisher_{session_};
  Bodies bodies_;
};

TEST_F(InProcess, PublishesAreConfirmedTogetherOnceTheyAreSynced) {
  std::vector<std::uint64_t> confirmed;
  publisher_.enable_confirms(
      [&](const Confirms::Range& range) { confirmed = {range.first, range.last}; });
  sim_.workers().hold(store::JobKind::log, true);
  ASSERT_TRUE(publish("a") && publish("b"));
  sim_.settle();
  EXPECT_EQ(publisher_.unconfirmed(), 2);
  sim_.workers().hold(store::JobKind::log, false);
  sim_.settle();
  EXPECT_THAT(confirmed, ElementsAre(1, 2));
}

TEST_F(InProcess, ALinkGetsNoMoreThanItsCreditAndGivesBackWhatItLeaves) {
  ASSERT_TRUE(publish("a") && publish("b") && publish("c"));
  {
    ConsumerLinks links(session_, bodies_);
    ConsumerLink& link = **links.subscribe("q", {.credit = 1});
    sim_.settle();
    ASSERT_TRUE(links.deliveries().answer(1, std::nullopt));
    sim_.settle();
    EXPECT_THAT(bodies_.all, ElementsAre("a"));
    link.set_credit(1);
    sim_.settle();
    EXPECT_THAT(bodies_.all, ElementsAre("a", "b"));
  }
  EXPECT_EQ(queue_.ready().count, 2);
  EXPECT_EQ(sim_.ledger().memory_bytes(), 0);
}

TEST_F(InProcess, ADeletedVhostAllowsNothingEvenIfItsNameIsUsedAgain) {
  ASSERT_TRUE(publish("a"));
  sim_.broker().delete_vhost(sim_.vhost());
  sim_.broker().put_vhost("/", {});
  sim_.broker().users().grant("guest", "/", {".*", ".*", ".*"});
  EXPECT_EQ(publish("b").error().fault, Fault::forbidden);
  sim_.settle();
  EXPECT_EQ(Topology(session_).declare_queue({.name = "r"}, false).error().fault, Fault::forbidden);
}

TEST(Unacked, FindsWhatIsLeftAfterRemovalsInAnyOrder) {
  Ledger ledger(1U << 20U, 16);
  Unacked::Spares spares;
  Unacked unacked(ledger, spares);
  sim::SimEngine sim;
  const broker::Delivery delivery{*sim.vhost().declare_queue({.name = "q"})};
  std::set<std::uint64_t> tags;
  sim::Random random(1);
  for (std::uint64_t last = 0; last < 10'000 || !tags.empty();) {
    if (last < 10'000 && random.percent(55)) {
      unacked.add(*tags.insert(last += random.between(1, 3)).first, delivery, nullptr, {});
      continue;
    }
    const auto from =
        random.percent(50) ? random.below(last + 2) : last - std::min(last, random.below(9));
    const Unacked::Found found = unacked.first_from(from);
    const auto expected = tags.lower_bound(from);
    ASSERT_EQ(found.entry != nullptr, expected != tags.end());
    if (found.entry == nullptr) continue;
    ASSERT_EQ(found.entry->tag, *expected);
    unacked.remove(found);
    tags.erase(expected);
  }
  EXPECT_EQ(ledger.memory_bytes(), 0);
}

}  // namespace
}  // namespace waybill::session
