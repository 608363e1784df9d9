#include "net/stream.h"

#include <gtest/gtest.h>

#include "loopback.h"

namespace waybill::net {
namespace {

TEST(Stream, AllArrivesInOrderThroughAWindowThatDoesNotGrow) {
  Loopback ends;
  std::string sent;
  std::string received;
  Buffer output;
  const auto receive = [&] {
    std::string part(50'000, '\0');
    const auto got = ::recv(ends.client.get(), part.data(), part.size(), 0);
    ASSERT_GT(got, 0);
    received.append(part, 0, got);
  };
  // It writes faster than the client reads, so that writes end at any place in a segment.
  for (std::size_t size = 1; sent.size() < (8U << 20U); size = (size * 7 % 400'000) + 1) {
    const std::string piece(size, static_cast<char>(size));
    sent += piece;
    const std::string_view view = piece;
    output.append(view.substr(output.empty() ? ends.server.send_pieces({&view, 1}) : 0));
    ends.server.send(output);
    receive();
  }
  while (received.size() < sent.size() && !HasFatalFailure()) {
    ends.server.send(output);
    receive();
  }
  EXPECT_TRUE(received == sent);
  EXPECT_FALSE(ends.server.broken());
}

}  // namespace
}  // namespace waybill::net
