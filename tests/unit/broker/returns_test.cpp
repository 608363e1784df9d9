#include <gtest/gtest.h>

#include "sim_broker.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

/// The client holds more deliveries from a retry queue than one turn moves.
class ManyReturns : public testing::Test {
 protected:
  static constexpr std::uint64_t kCount = 10'000;

  ManyReturns() {
    amqp::TableBuilder arguments;
    arguments.add("x-retry-schedule", "1h");
    sim_.send(amqp::QueueDeclare{.queue = "q", .durable = true, .arguments = arguments.view()});
    for (std::uint64_t sent = 0; sent < kCount; ++sent) {
      sim_.publish({"", "q"}, {.delivery_mode = 2}, "m");
    }
    sim_.send(amqp::BasicConsume{"q", "worker"});
    sim_.run_until([this] { return sim_.heard.messages.size() == kCount; });
    sim_.settle();
  }

  [[nodiscard]] std::uint64_t waiting_for_retry() const {
    return sim_.holder("q").scheduled().tally().count;
  }

  void cut_power_after_close_ok() {
    sim_.run_until([this] { return sim_.heard.closes == 1; });
    sim_.crash();
    sim_.disk.power_on();
    sim_.start();
  }

  SimBroker sim_;
};

TEST_F(ManyReturns, ACommitDoesNotMakeThoseOfAnotherClient) {
  sim_.reconnect();
  sim_.send(amqp::TxCommit{}, SimBroker::kTransacted);
  sim_.turn();
  EXPECT_LT(waiting_for_retry(), kCount);
  sim_.settle();
  EXPECT_EQ(waiting_for_retry(), kCount);
  EXPECT_EQ(sim_.heard.commits, 1);
}

TEST_F(ManyReturns, AllAreSafeOnceTheChannelHasClosed) {
  sim_.send(amqp::BasicNack{kCount, true, true});
  sim_.send(amqp::ChannelClose{});
  cut_power_after_close_ok();
  EXPECT_EQ(waiting_for_retry(), kCount);
}

TEST_F(ManyReturns, AllAreSafeOnceTheConnectionHasClosed) {
  sim_.send(amqp::BasicNack{kCount, true, true});
  sim_.send(amqp::ConnectionClose{}, 0);
  cut_power_after_close_ok();
  EXPECT_EQ(waiting_for_retry(), kCount);
}

}  // namespace
}  // namespace waybill::broker
