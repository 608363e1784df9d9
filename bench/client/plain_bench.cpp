// The load of `waybill bench` in NATS's framing: through a nats-server on loopback, or through a
// relay that only receives and sends. Prints the deliveries a second.
// usage: plain_bench NATS_PORT|relay BODY_BYTES MILLISECONDS

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <span>

#include "cli/bench/producer.h"
#include "cli/bench/report.h"

namespace waybill::bench {
namespace {

constexpr std::size_t kReadSize = 256U << 10U;
constexpr std::size_t kRelaySize = 1U << 20U;
constexpr std::string_view kLineEnd = "\r\n";

void receive_some(Socket& socket, Buffer& input) {
  if (!socket.receive(input, kReadSize)) throw std::runtime_error("the server hung up");
}

/// Blocks until NATS has carried out the commands. Its own pings go unanswered, which it bears for
/// four minutes.
void greet_nats(Socket& socket, std::string_view commands) {
  socket.send(fmt::format("CONNECT {{\"verbose\":false}}\r\n{}PING\r\n", commands));
  Buffer input;
  while (input.view().find("PONG\r\n") == std::string_view::npos) {
    socket.wait(POLLIN);
    receive_some(socket, input);
  }
}

class PlainProducer final : public Publisher {
 public:
  PlainProducer(const Options& options, Ledger& ledger)
      : Publisher(options, {Destination{}}, ledger, 0), socket_(options.target) {
    use(Ring(options, {Destination{}},
             [](Buffer& frames, const Destination& /*destination*/, std::string_view body) {
               frames.append(fmt::format("PUB b {}\r\n", body.size()));
               const Ring::Places places{.stamp = frames.size()};
               frames.append(body);
               frames.append(kLineEnd);
               return places;
             }));
  }

  [[nodiscard]] Socket& socket() override { return socket_; }
  void close() override {}

 private:
  void receive() override {
    Buffer ignored;
    receive_some(socket_, ignored);
  }

  Socket socket_;
};

/// Takes NATS's `MSG` and a relayed `PUB` alike. It passes over a body without moving it.
class PlainConsumer final : public Peer {
 public:
  PlainConsumer(const Options& options, Ledger& ledger)
      : options_(options), ledger_(ledger), socket_(options.target) {}

  void read() override {
    receive_some(socket_, input_);
    const Time now = Clock::now();
    std::string_view rest = input_.view();
    while (body_left_ == 0 ? take_line(rest) : take_body(rest, now)) {
    }
    input_.consume(input_.size() - rest.size());
  }

  Wish write() override { return {}; }
  [[nodiscard]] Socket& socket() override { return socket_; }
  void close() override {}

 private:
  /// Each returns false if it needs more input.
  bool take_line(std::string_view& rest) {
    const std::size_t end = rest.find('\n');
    if (end == std::string_view::npos) return false;
    const std::string_view line = rest.substr(0, end);
    if (line.starts_with("MSG") || line.starts_with("PUB")) {
      std::size_t size = 0;
      std::from_chars(line.begin() + line.rfind(' ') + 1, line.end(), size);
      if (size != options_.size) throw std::runtime_error("a message has the wrong size");
      if (rest.size() <= end + kStampSize) return false;
      stamp_ = Stamp::read(&rest[end + 1]);
      body_left_ = size + kLineEnd.size();
    } else if (line.starts_with("-ERR")) {
      throw std::runtime_error(std::string(line));
    }
    rest.remove_prefix(end + 1);
    return true;
  }

  bool take_body(std::string_view& rest, Time now) {
    const std::size_t part = std::min(body_left_, rest.size());
    rest.remove_prefix(part);
    body_left_ -= part;
    if (body_left_ != 0) return false;
    ledger_.record(stamp_, 0, now);
    return true;
  }

  const Options& options_;
  Ledger& ledger_;
  Socket socket_;
  Buffer input_;
  Stamp stamp_;
  std::size_t body_left_ = 0;
};

/// Passes what the second connection sends to the first. Both calls block, so it never polls.
[[noreturn]] void relay(int listener) {
  const int to = accept(listener, nullptr, nullptr);
  const int from = accept(listener, nullptr, nullptr);
  const int on = 1;
  setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  std::vector<char> bytes(kRelaySize);
  while (true) {
    const ssize_t size = recv(from, bytes.data(), bytes.size(), 0);
    if (size <= 0 || send(to, bytes.data(), static_cast<std::size_t>(size), 0) != size) _exit(0);
  }
}

/// Returns the port of a process that ends with this one.
std::uint16_t start_relay() {
  const Descriptor listener(socket(AF_INET, SOCK_STREAM, 0), "socket");
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(listener.get(), generic, size) != 0 || listen(listener.get(), 2) != 0 ||
      getsockname(listener.get(), generic, &size) != 0) {
    throw_errno("listen");
  }
  const pid_t child = fork();
  if (child < 0) throw_errno("fork");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    relay(listener.get());
  }
  return ntohs(address.sin_port);
}

void measure(std::span<char*> arguments) {
  if (arguments.size() != 4) {
    throw std::runtime_error("give NATS_PORT|relay BODY_BYTES MILLISECONDS");
  }
  const bool nats = arguments[1] != std::string_view("relay");
  Options options{.duration = std::chrono::milliseconds(std::stoul(arguments[3])),
                  .size = static_cast<std::uint32_t>(std::stoul(arguments[2]))};
  if (options.size < kStampSize) throw std::runtime_error("a body needs 16 bytes for its stamp");
  options.target.url.host = "127.0.0.1";
  options.target.url.port =
      nats ? static_cast<std::uint16_t>(std::stoul(arguments[1])) : start_relay();

  Ledger ledger(1);
  PlainConsumer consumer(options, ledger);
  PlainProducer producer(options, ledger);
  if (nats) {
    greet_nats(consumer.socket(), "SUB b 1\r\n");
    greet_nats(producer.socket(), "");
  }
  Loop loop(options.target);
  loop.add(consumer);
  loop.add(producer);
  const Time start = Clock::now();
  producer.follow({.until = start + options.duration, .ahead_bytes = options.ahead_bytes});
  loop.run_until([&] { return producer.done() && ledger.missing() == 0; });

  Report report;
  report.add_rate("rate", ledger.received, ledger.last_arrival - start);
  report.add_faults(ledger, true);
  for (const auto& [fault, count] : report.faults()) {
    if (count != 0) throw std::runtime_error(fmt::format("{} {}", count, fault));
  }
  fmt::print("{}\n", report.figures().front().second);
}

}  // namespace
}  // namespace waybill::bench

int main(int argc, char** argv) {
  try {
    waybill::bench::measure({argv, static_cast<std::size_t>(argc)});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "plain_bench: %s\n", error.what());
    return 1;
  }
}
