#include "net/io_threads.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>
#include <thread>

namespace waybill::net {
namespace {

class Pipe : public testing::Test, public EventLoop::Watcher {
 protected:
  Pipe() {
    std::array<int, 2> ends{};
    ::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
    peer_ = Descriptor(ends[0]);
    ::fcntl(ends[1], F_SETFL, O_NONBLOCK);
    socket_ = threads_.adopt({Descriptor(ends[1]), nullptr}, *this);
    socket_->watch(EPOLLOUT);
  }

  void on_ready(std::uint32_t events) override { has_room_ |= (events & EPOLLOUT) != 0; }

  /// False if the core's loop would sleep on.
  bool await_room() {
    while (!std::exchange(has_room_, false)) {
      if (loop_.wait(std::chrono::seconds(30)).empty()) return false;
      threads_.hand_out();
    }
    return true;
  }

  EventLoop loop_;
  Ledger ledger_{1U << 30U, 1024};
  IoThreads threads_{loop_, 1, ledger_};
  Descriptor peer_;
  std::unique_ptr<Socket> socket_;
  bool has_room_ = false;
};

TEST_F(Pipe, RoomThatIsNotUsedIsOfferedAgain) {
  for (int turn = 0; turn < 3; ++turn) ASSERT_TRUE(await_room());
}

TEST_F(Pipe, AClosedSocketIsOfferedNoMore) {
  ASSERT_TRUE(await_room());
  socket_.reset();
  threads_.catch_up();
  threads_.hand_out();
  (void)loop_.wait({});
  threads_.hand_out();
  EXPECT_TRUE(loop_.wait({}).empty());
}

TEST_F(Pipe, CatchingUpBringsWhatWasSentBefore) {
  for (int round = 0; round < 200; ++round) {
    ASSERT_EQ(::send(peer_.get(), "ack", 3, 0), 3);
    threads_.catch_up();
    Buffer input;
    ASSERT_EQ(socket_->receive(input, 100), 3);
  }
}

TEST_F(Pipe, ASenderThatRefillsItAtOnceIsStillToldOfRoom) {
  constexpr std::size_t kBytes = 64U << 20U;
  std::size_t received = 0;
  std::jthread reader([&] {
    std::vector<char> sink(1U << 20U);
    for (ssize_t got = 1; got > 0; received += std::max<ssize_t>(got, 0)) {
      got = ::recv(peer_.get(), sink.data(), sink.size(), 0);
    }
  });
  Buffer output;
  output.append(std::string(kBytes, 'x'));
  while (!output.empty() && await_room()) {
    for (int again = 0; again < 50 && !output.empty(); ++again) socket_->send(output);
  }
  socket_->end_output();
  reader.join();
  EXPECT_EQ(received, kBytes);
}

}  // namespace
}  // namespace waybill::net
