#include "net/http/server.h"

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <future>
#include <list>
#include <stdexcept>

#include "net/http/reservation.h"

namespace waybill::http {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;
using testing::StartsWith;

constexpr std::string_view kLastGet = "GET / HTTP/1.1\r\nConnection: close\r\n\r\n";

class Peer {
 public:
  explicit Peer(const Server& server) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    const sockaddr_in address{.sin_family = AF_INET,
                              .sin_port = htons(server.address().port),
                              .sin_addr = {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  }
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer() { close(socket_); }

  Peer& say(std::string_view bytes) {
    EXPECT_EQ(send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL), std::ssize(bytes));
    return *this;
  }

  [[nodiscard]] std::string hear_all() const {
    std::string heard;
    std::array<char, 4096> piece{};
    for (ssize_t size = 0; (size = read(socket_, piece.data(), piece.size())) > 0;) {
      heard.append(piece.data(), static_cast<std::size_t>(size));
    }
    return heard;
  }

 private:
  int socket_;
};

Response echo(const Request& request) { return {.body = "<" + request.body + ">"}; }

std::unique_ptr<Server> serve(Options options = {}, Handler handler = echo) {
  options.address = {"127.0.0.1", 0};
  return Server::start(std::move(options), std::move(handler)).value();
}

TEST(HttpTarget, IsSplitBeforeItIsDecoded) {
  Request request;
  ASSERT_TRUE(request.set_target("/api/%2F/a+b//c/?name=^a+b%26&flag"));
  EXPECT_THAT(request.path, ElementsAre("api", "/", "a+b", "", "c"));
  EXPECT_THAT(request.query, ElementsAre(Pair("name", "^a b&"), Pair("flag", "")));
  EXPECT_FALSE(Request().set_target("/a%2"));
  EXPECT_FALSE(Request().set_target("/a%2/b"));
  EXPECT_FALSE(Request().set_target("*"));
}

TEST(HttpServer, AnswersPipelinedAndChunkedRequestsInOrder) {
  const auto server = serve();
  Peer peer(*server);
  peer.say("POST / HTTP/1.1\r\nContent-Length: 3\r\n\r\none")
      .say("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nt\r\n2\r\nwo\r\n0\r\n\r\n")
      .say("HEAD / HTTP/1.1\r\nConnection: close\r\n\r\n");
  EXPECT_THAT(peer.hear_all(), AllOf(HasSubstr("<one>HTTP"), HasSubstr("<two>HTTP"),
                                     EndsWith("Content-Length: 2\r\n\r\n")));
}

TEST(HttpServer, RefusesWhatIsOverALimitOrMalformedAndNamesTheCause) {
  const auto server = serve({.body_bytes_max = 1024});
  const auto answer = [&](const std::string& bytes) { return Peer(*server).say(bytes).hear_all(); };
  const std::string chunked = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  EXPECT_THAT(answer("POST / HTTP/1.1\r\nContent-Length: 1025\r\n\r\n"),
              AllOf(StartsWith("HTTP/1.1 413"), HasSubstr("1 KiB")));
  EXPECT_THAT(answer(chunked + "401\r\n"), StartsWith("HTTP/1.1 413"));
  EXPECT_THAT(answer(chunked + "1;" + std::string(40000, 'a')), StartsWith("HTTP/1.1 431"));
  EXPECT_THAT(answer("GET / HTTP/1.1\r\nA: " + std::string(40000, 'a')),
              StartsWith("HTTP/1.1 431"));
  EXPECT_THAT(answer("AMQP\t\r\n\r\n"), StartsWith("HTTP/1.1 400"));
}

TEST(HttpServer, ScreensALargeBodyBeforeReadingIt) {
  const auto server = serve({.screen = [](const Request&) { return Response{.status = 401}; }});
  EXPECT_THAT(Peer(*server).say("POST / HTTP/1.1\r\nContent-Length: 999999\r\n\r\n").hear_all(),
              StartsWith("HTTP/1.1 401"));
}

TEST(HttpServer, ClosesSilentAndUnfinishedConnections) {
  EXPECT_EQ(Peer(*serve({.idle_timeout = 10ms})).hear_all(), "");
  EXPECT_EQ(Peer(*serve({.header_timeout = 10ms, .idle_timeout = 1h})).say("GET /").hear_all(), "");
}

TEST(HttpServer, ClosesTheOldestIdleConnectionForANewOne) {
  const auto server = serve({.connections_max = 2, .idle_timeout = 1h});
  const Peer oldest(*server);
  Peer newer(*server);
  EXPECT_THAT(Peer(*server).say(kLastGet).hear_all(), StartsWith("HTTP/1.1 200"));
  EXPECT_EQ(oldest.hear_all(), "");
  EXPECT_THAT(newer.say(kLastGet).hear_all(), StartsWith("HTTP/1.1 200"));
}

TEST(HttpServer, AnswersOnePoolWhileAnotherIsSwamped) {
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  const auto server = serve({.connections_max = 16,
                             .pool_threads = {1, 1},
                             .pool_of = [](const Request& request) { return request.path.size(); }},
                            [&](const Request& request) {
                              if (!request.path.empty()) released.wait();
                              return Response{};
                            });
  std::list<Peer> slow;
  for (int count = 0; count < 40; ++count) {
    slow.emplace_back(*server).say("GET /slow HTTP/1.1\r\nConnection: close\r\n\r\n");
  }
  EXPECT_THAT(Peer(*server).say(kLastGet).hear_all(), StartsWith("HTTP/1.1 200"));
  release.set_value();
  EXPECT_THAT(slow.front().hear_all(), StartsWith("HTTP/1.1 200"));
}

TEST(HttpServer, ChargesABodyBeforeReadingIt) {
  Ledger ledger(4U << 20U, 1024);
  const auto server = serve({.ledger = &ledger}, [&](const Request&) {
    return Response{.body = ledger.used(Account::http) > 500'000 ? "charged" : "not so"};
  });
  const auto post = [&](std::string_view header, const std::string& body) {
    return Peer(*server)
        .say("POST / HTTP/1.1\r\nConnection: close\r\n" + std::string(header) + "\r\n\r\n" + body)
        .hear_all();
  };
  const std::string body(500'000, 'b');
  EXPECT_THAT(post("Content-Length: 500000", body), EndsWith("charged"));
  EXPECT_THAT(post("Transfer-Encoding: chunked", "7a120\r\n" + body + "\r\n0\r\n\r\n"),
              EndsWith("charged"));
  EXPECT_THAT(post("Content-Length: 3000000", ""),
              AllOf(StartsWith("HTTP/1.1 413"), HasSubstr("memory-max")));
}

TEST(HttpReservation, GrowsIntoWhatItHasBookedWhateverOthersTake) {
  Ledger ledger(4U << 20U, 1024);
  Reservation first(ledger);
  Reservation second(ledger);
  ASSERT_TRUE(first.try_book(1'500'000));
  EXPECT_FALSE(second.try_book(1'500'000));
  EXPECT_TRUE(second.try_grow(590'000));
  EXPECT_TRUE(first.try_grow(1'400'000));
  first.cancel_booking();
  EXPECT_EQ(ledger.used(Account::http), 1'990'000);
}

TEST(HttpReservation, AssuresASmallRequestOfItsMemory) {
  Ledger ledger(4U << 20U, 1024);
  Reservation large(ledger);
  ASSERT_TRUE(large.try_grow(1'950'000));
  Reservation small(ledger);
  EXPECT_TRUE(small.try_grow(Reservation::kAssuredBytes));
  EXPECT_FALSE(small.try_grow(1));
  EXPECT_EQ(small.refusal(1).status, 503);
  EXPECT_EQ(large.refusal(100'000).status, 413);
  large.shrink(1'000'000);
  EXPECT_TRUE(small.try_grow(1));
  EXPECT_EQ(ledger.used(Account::http), large.bytes() + small.bytes());
}

TEST(HttpServer, ServesOthersWhileAHandlerWaits) {
  std::promise<void> second_came;
  const auto server = serve({.pool_threads = {2}}, [&](const Request& request) {
    request.path.empty() ? second_came.set_value() : second_came.get_future().wait();
    return Response{};
  });
  Peer first(*server);
  first.say("GET /wait HTTP/1.1\r\nConnection: close\r\n\r\n");
  EXPECT_THAT(Peer(*server).say(kLastGet).hear_all(), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(first.hear_all(), StartsWith("HTTP/1.1 200"));
}

TEST(HttpServer, AnswersAnExceptionWith500AndKeepsItsTextPrivate) {
  const auto server = serve({}, [](const Request&) -> Response { throw std::runtime_error("x7"); });
  EXPECT_THAT(Peer(*server).say(kLastGet).hear_all(),
              AllOf(StartsWith("HTTP/1.1 500"), Not(HasSubstr("x7"))));
}

TEST(HttpServer, CutsAStreamThatEndsEarly) {
  const auto server = serve({}, [](const Request&) {
    auto pieces = [left = 2]() mutable { return std::string(left-- > 0 ? "ab" : ""); };
    return Response{.stream = Stream{6, pieces}};
  });
  EXPECT_THAT(Peer(*server).say("GET / HTTP/1.1\r\n\r\n").hear_all(),
              EndsWith("Content-Length: 6\r\n\r\nabab"));
}

TEST(HttpServer, MarksTheEndOfAStreamOfUnknownSizeOnlyIfItIsWhole) {
  const auto server = serve({}, [](const Request& request) {
    auto pieces = [left = 2, fails = !request.path.empty()]() mutable {
      if (left == 0 && fails) throw std::runtime_error("gone");
      return std::string(left-- > 0 ? "ab" : "");
    };
    return Response{.stream = Stream{Stream::kUnknownBytes, pieces}};
  });
  const auto answer = [&](std::string_view bytes) { return Peer(*server).say(bytes).hear_all(); };
  EXPECT_THAT(answer(kLastGet), EndsWith("chunked\r\n\r\n2\r\nab\r\n2\r\nab\r\n0\r\n\r\n"));
  EXPECT_THAT(answer("GET /fails HTTP/1.1\r\n\r\n"), EndsWith("2\r\nab\r\n2\r\nab\r\n"));
  EXPECT_THAT(answer("GET / HTTP/1.0\r\n\r\n"), EndsWith("close\r\n\r\nabab"));
}

TEST(HttpServer, NamesTheAddressThatItCannotListenOn) {
  const auto first = serve();
  const auto second = Server::start({.address = first->address()}, echo);
  ASSERT_FALSE(second);
  EXPECT_EQ(second.error(), "cannot listen for HTTP on " + to_string(first->address()) +
                                ": Address already in use");
}

}  // namespace
}  // namespace waybill::http
