#include "net/read_coalescing.h"

#include <gtest/gtest.h>

#include "loopback.h"

namespace waybill::net {
namespace {

class RestingSocket : public testing::Test, public EventLoop::Watcher {
 protected:
  RestingSocket() {
    while (!read(100)) {
    }
  }

  void on_ready(std::uint32_t /*events*/) override { ++offers_; }

  bool read(std::size_t bytes, bool is_full = false) {
    return coalescing_->on_read(now_ += std::chrono::microseconds(10), bytes, is_full);
  }
  void send(std::size_t bytes) const {
    const std::string data(bytes, 'x');
    ASSERT_EQ(::send(ends_.client.get(), data.data(), bytes, 0), bytes);
  }
  bool is_reported(std::chrono::milliseconds within = std::chrono::seconds(30)) {
    pollfd watched{.fd = ends_.server.fd(), .events = POLLIN};
    return ::poll(&watched, 1, static_cast<int>(within.count())) == 1;
  }

  Loopback ends_;
  EventLoop loop_;
  std::optional<ReadCoalescing> coalescing_{std::in_place, loop_, ends_.server, *this};
  RateTrial::Time now_{std::chrono::hours(1)};
  int offers_ = 0;
};

TEST_F(RestingSocket, IsOfferedAtTheTickAndNotWhenALittleArrives) {
  send(100);
  EXPECT_FALSE(is_reported({}));
  while (offers_ == 0) (void)loop_.wait(std::chrono::hours(1));
  Buffer input;
  EXPECT_EQ(ends_.server.receive(input, 1000), 100);
}

TEST_F(RestingSocket, IsReportedAtOnceWhenMuchArrives) {
  send(50'000);
  EXPECT_TRUE(is_reported());
}

TEST_F(RestingSocket, IsReportedAtOnceWhenTheClientEnds) {
  ::shutdown(ends_.client.get(), SHUT_WR);
  EXPECT_TRUE(is_reported());
}

TEST_F(RestingSocket, StopsRestingWhenARestBringsNothing) {
  EXPECT_FALSE(read(0));
  send(1);
  EXPECT_TRUE(is_reported());
}

TEST_F(RestingSocket, StopsRestingWhenAReadMayHaveLeftSome) {
  send(1);
  EXPECT_FALSE(read(100, true));
  EXPECT_TRUE(is_reported());
}

TEST_F(RestingSocket, StopsRestingAndTickingWhenItIsNotRead) {
  send(1);
  loop_.tick();
  loop_.tick();
  EXPECT_EQ(offers_, 1);
  EXPECT_FALSE(loop_.awaits_tick());
  EXPECT_TRUE(is_reported());
}

TEST_F(RestingSocket, StopsRestingWhenAConsumerIsSentLessForTheSameAcks) {
  const auto ack_after = [this](std::size_t delivered_bytes) {
    Buffer delivery;
    delivery.append(std::string(delivered_bytes, 'x'));
    ends_.server.send(delivery);
    std::string sink(delivered_bytes, '\0');
    EXPECT_EQ(::recv(ends_.client.get(), sink.data(), sink.size(), MSG_WAITALL), sink.size());
    return read(20);
  };
  coalescing_.emplace(loop_, ends_.server, *this);
  while (!ack_after(1000)) {
  }
  int acks = 0;
  while (acks < 10'000 && ack_after(500)) ++acks;
  EXPECT_LT(acks, 1000);
  for (acks = 0; acks < 20'000; ++acks) ASSERT_FALSE(ack_after(10'000));
}

TEST_F(RestingSocket, MayBeClosed) {
  coalescing_.reset();
  loop_.tick();
  EXPECT_EQ(offers_, 0);
}

}  // namespace
}  // namespace waybill::net
