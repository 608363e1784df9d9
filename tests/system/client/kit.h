#pragma once

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "waybill/consumer.h"
#include "waybill/delay_queue.h"
#include "waybill/publisher.h"

namespace waybill::test {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Status = Outcome::Status;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

inline std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : throw std::runtime_error(std::string(name) + " is not set");
}

inline std::string url_at(const std::string& port, const std::string& login = "guest:guest") {
  return "amqp://" + login + "@127.0.0.1:" + port + "/" + variable("BROKER_VHOST");
}

inline std::string broker_url() { return url_at(variable("BROKER_PORT")); }

template <typename Condition>
void await(const Condition& holds) {
  for (const auto deadline = Clock::now() + 60s; !holds(); std::this_thread::sleep_for(2ms)) {
    if (Clock::now() > deadline) {
      throw std::runtime_error("waited in vain");
    }
  }
}

/// Blocks until the pytest test that runs this program has done what the library cannot.
inline void ask_the_runner(const std::string& request) {
  std::printf("please %s\n", request.c_str());
  std::fflush(stdout);
  std::getchar();
}

/// Passes values from callbacks to the test.
template <typename T>
class Mailbox {
 public:
  void put(T value) { values_.put_after({}, std::move(value)); }
  T next() { return values_.take_for(60s).value(); }
  [[nodiscard]] std::size_t size() const { return values_.size(); }

 private:
  DelayQueue<T> values_;
};

struct Arrival : Delivery {
  Clock::time_point at = Clock::now();
};

/// Carries one connection at a time to the broker, and fails as a network does.
class Proxy {
 public:
  enum class Mode { pass, drop_answers, down };

  Proxy() {
    sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(listener_, reinterpret_cast<sockaddr*>(&address), size), 0);
    listen(listener_, 8);
    getsockname(listener_, reinterpret_cast<sockaddr*>(&address), &size);
    url_ = url_at(std::to_string(ntohs(address.sin_port)));
    thread_ = std::thread([this] { serve(); });
  }

  ~Proxy() {
    mode = Mode::down;
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
  }

  [[nodiscard]] const std::string& url() const { return url_; }

  void cut(const Connection& connection) {
    mode = Mode::down;
    await([&] { return !connection.connected(); });
  }

  std::atomic<Mode> mode = Mode::pass;

 private:
  static sockaddr_in loopback(int port) {
    return {AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}};
  }

  void serve() {
    for (int client = 0; (client = accept(listener_, nullptr, nullptr)) >= 0; close(client)) {
      const int broker = socket(AF_INET, SOCK_STREAM, 0);
      const sockaddr_in address = loopback(std::stoi(variable("BROKER_PORT")));
      if (connect(broker, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
        while (mode != Mode::down && carry(client, broker)) {
        }
      }
      close(broker);
    }
  }

  bool carry(int client, int broker) const {
    std::array<pollfd, 2> ends{{{client, POLLIN, 0}, {broker, POLLIN, 0}}};
    poll(ends.data(), ends.size(), 5);
    for (const pollfd& end : ends) {
      std::array<char, 65'536> bytes;
      const ssize_t count = end.revents != 0 ? read(end.fd, bytes.data(), bytes.size()) : 0;
      if (end.revents != 0 && count <= 0) {
        return false;
      }
      if (count > 0 && (end.fd == client || mode == Mode::pass)) {
        send(end.fd == client ? broker : client, bytes.data(), count, MSG_NOSIGNAL);
      }
    }
    return true;
  }

  int listener_ = socket(AF_INET, SOCK_STREAM, 0);
  std::string url_;
  std::thread thread_;
};

/// A connection, a publisher, and the name of a queue that no other test uses.
class Scenario : public testing::Test {
 protected:
  explicit Scenario(const std::string& urls = broker_url()) : connection(urls) {}

  Message to_queue(std::string body) const {
    return {.routing_key = queue, .body = std::move(body)};
  }

  void fill(int count) {
    for (int number = 0; number < count; ++number) {
      publisher.publish(to_queue(std::to_string(number)),
                        [](const Outcome& outcome) { EXPECT_EQ(outcome.reason, ""); });
    }
    publisher.flush();
  }

  Handler record(Verdict verdict = Verdict::done) {
    return [this, verdict](const Delivery& delivery) {
      arrivals.put({delivery});
      return verdict;
    };
  }

  /// Records each delivery, and then throws `error`.
  template <typename Exception>
  Handler throwing(Exception error) {
    return [this, error](const Delivery& delivery) -> Verdict {
      arrivals.put({delivery});
      throw error;
    };
  }

  OnOutcome note() {
    return [this](const Outcome& outcome) { outcomes.put(outcome); };
  }

  std::uint32_t ready_in(const std::string& name) {
    return connection.declare(Queue{.name = name, .keep_existing = true}).messages;
  }

  /// Takes everything from the queue, and returns the bodies.
  std::vector<std::string> drain() {
    EXPECT_TRUE(publisher.publish(to_queue("the end")).confirmed());
    const Consumer consumer(connection, queue, record());
    std::vector<std::string> bodies;
    while (bodies.emplace_back(arrivals.next().body) != "the end") {
    }
    bodies.pop_back();
    return bodies;
  }

  const std::string queue = "q." + unique_id();
  Mailbox<Arrival> arrivals;
  Mailbox<Outcome> outcomes;
  Connection connection;
  Publisher publisher{connection};
};

}  // namespace waybill::test
