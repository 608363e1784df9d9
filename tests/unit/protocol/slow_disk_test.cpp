// When syncs start, on a disk where each takes 2 ms of the fake clock.

#include <gtest/gtest.h>

#include "sim/sim_engine.h"

namespace waybill::protocol::amqp091 {
namespace {

class SlowDisk : public testing::Test {
 protected:
  static constexpr Duration kSync = std::chrono::milliseconds(2);
  static constexpr Duration kStep = std::chrono::microseconds(50);

  /// It publishes one message, and the next some time after the confirm.
  struct Publisher {
    sim::SimClient* client = nullptr;
    Duration pause{};
    Duration idle{};
    std::size_t published = 0;
    Duration waited{};
  };

  SlowDisk() {
    consumer_.send(amqp::QueueDeclare{.queue = "q", .durable = true});
    consumer_.send(amqp::BasicConsume{.queue = "q"});
    sim_.settle();
    sim_.workers().sync_time = kSync;
  }

  void add_publisher(Duration pause) {
    publishers_.push_back({&sim_.open(), pause});
    publishers_.back().client->send(amqp::ConfirmSelect{});
    sim_.settle();
  }

  /// Measures the second of two such spans.
  void run(Duration span = std::chrono::milliseconds(300)) {
    for (int half = 0; half < 2; ++half) {
      syncs_ = confirms_ = 0;
      waits_ = {};
      for (Duration done{}; done < span; done += kStep) step();
    }
  }

  void step() {
    for (Publisher& publisher : publishers_) step(publisher);
    for (const auto& message : std::exchange(consumer_.heard.messages, {})) {
      consumer_.send(amqp::BasicAck{message.tag});
    }
    sim_.pass(kStep);
    syncing_ = sim_.workers().has_job(store::JobKind::log) ? syncing_ + kStep : Duration{};
    if (syncing_ >= kSync) {
      sim_.workers().hold(store::JobKind::log, false);
      while (sim_.workers().step()) {
      }
      syncing_ = {};
      ++syncs_;
    }
    sim_.workers().hold(store::JobKind::log, true);
    sim_.settle();
  }

  void step(Publisher& publisher) {
    if (publisher.client->count<amqp::BasicAck>() < publisher.published) {
      publisher.waited += kStep;
      return;
    }
    if (publisher.waited > Duration{}) ++confirms_;
    waits_ += std::exchange(publisher.waited, {});
    if ((publisher.idle += kStep) < publisher.pause) return;
    publisher.client->publish({"", "q"}, "m", 1, {.delivery_mode = amqp::kDeliveryModePersistent});
    publisher.idle = {};
    ++publisher.published;
  }

  [[nodiscard]] Duration mean_wait() const { return waits_ / static_cast<int>(confirms_); }

  sim::SimEngine sim_;
  sim::SimClient& consumer_ = sim_.open();
  std::vector<Publisher> publishers_;
  Duration syncing_{};
  std::size_t syncs_ = 0;
  std::size_t confirms_ = 0;
  Duration waits_{};
};

TEST_F(SlowDisk, AcksTakeNoSyncAheadOfAPublisher) {
  add_publisher(std::chrono::milliseconds(3));
  run();
  EXPECT_NEAR(syncs_, confirms_, 1);
  EXPECT_LE(mean_wait(), kSync);
}

TEST_F(SlowDisk, PublishersThatComeStraightBackShareOneSync) {
  for (int number = 1; number <= 10; ++number) add_publisher(number * kStep);
  run();
  EXPECT_NEAR(confirms_, 10 * syncs_, 10);
  EXPECT_LE(mean_wait(), kSync + (10 * kStep));
}

TEST_F(SlowDisk, PublishersThatDoNotComeBackSoonAreSeldomWaitedFor) {
  for (int number = 0; number < 10; ++number) add_publisher((4 * kSync) + (7 * number * kStep));
  run(std::chrono::seconds(1));
  // Without any delay, a publish waits for half a sync and then for its own.
  EXPECT_LE(mean_wait(), kSync * 8 / 5);
}

TEST_F(SlowDisk, ALastAckIsSyncedUnasked) {
  add_publisher(kStep);
  run();
  publishers_.clear();
  for (Duration done{}; done < 8 * kSync; done += kStep) step();
  const store::Store& store = sim_.broker().store();
  EXPECT_EQ(store.commit_offset(), store.end());
}

}  // namespace
}  // namespace waybill::protocol::amqp091
