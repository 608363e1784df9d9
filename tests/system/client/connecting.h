#pragma once

#include <set>

#include "kit.h"

namespace waybill::test {

using Connecting = Scenario;

inline Error failure_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error;
  }
  return Error("no error", -1);
}

TEST_F(Connecting, ABadLoginIsNamedWithoutThePassword) {
  const Error error =
      failure_of([] { Connection(url_at(variable("BROKER_PORT"), "guest:hunter,2")); });
  EXPECT_EQ(error.code(), 403);
  EXPECT_THAT(error.what(), HasSubstr("ACCESS_REFUSED"));
  EXPECT_THAT(error.what(), Not(HasSubstr("hunter")));
  EXPECT_EQ(failure_of([] { Connection(broker_url() + "-missing"); }).code(), 530);
  EXPECT_THROW(Connection("http://127.0.0.1"), std::invalid_argument);
  EXPECT_THROW(Connection(broker_url() + "?heartbeat=often"), std::invalid_argument);
}

TEST_F(Connecting, SkipsAddressesThatAreDownOrSilent) {
  Proxy down;
  Proxy silent;
  down.mode = Proxy::Mode::down;
  silent.mode = Proxy::Mode::drop_answers;
  const std::string bad = down.url() + ", " + silent.url() + "?connection_timeout=100";
  EXPECT_TRUE(Connection(bad + "," + broker_url()).connected());
  const Error error = failure_of([&] { Connection{bad}; });
  EXPECT_EQ(error.code(), 0);
  EXPECT_THAT(error.what(), HasSubstr("no answer within 100 ms"));
}

TEST_F(Connecting, ARefusedDeclarationHarmsNothingElse) {
  connection.declare(Queue{.name = queue});
  const Queue different{.name = queue, .arguments = {{"x-max-length", 5}}};
  EXPECT_EQ(failure_of([&] { connection.declare(different); }).code(), 406);
  EXPECT_EQ(failure_of([&] { connection.declare(Binding{"missing", queue}); }).code(), 404);
  EXPECT_GT(failure_of([&] { connection.declare(Exchange{queue, "no-such-type"}); }).code(), 0);
  EXPECT_EQ(failure_of([&] { Consumer(connection, "missing", record()); }).code(), 404);
  EXPECT_TRUE(publisher.publish(to_queue("a")).confirmed());
  EXPECT_EQ(connection.declare(Queue{queue, {}, false, true, true, different.arguments}).messages,
            1);
}

TEST_F(Connecting, DeclaresAndSubscribesAgainAfterALoss) {
  Proxy proxy;
  Connection fragile(proxy.url(), {.reconnect_wait_max = 100ms});
  fragile.declare(Exchange{queue, "fanout"});
  fragile.declare(Queue{.name = queue, .durable = false});
  fragile.declare(Binding{queue, queue});
  const Consumer consumer(fragile, queue, record());
  proxy.cut(fragile);
  await([&] { return publisher.publish({.exchange = queue}).status == Status::returned; });
  proxy.mode = Proxy::Mode::pass;
  EXPECT_TRUE(Publisher(fragile).publish({.exchange = queue, .body = "after"}).confirmed());
  EXPECT_EQ(arrivals.next().body, "after");
}

TEST_F(Connecting, HeartbeatsNoticeASilentBrokerAndMoveToTheNext) {
  Proxy proxy;
  Mailbox<std::string> lines;
  Connection fragile(proxy.url() + "?heartbeat=1," + broker_url(),
                     {.log = [&](std::string_view line) { lines.put(std::string(line)); }});
  proxy.mode = Proxy::Mode::drop_answers;
  EXPECT_THAT(lines.next(), HasSubstr("no heartbeat for 2 s"));
  EXPECT_THAT(lines.next(),
              HasSubstr("connected again to amqp://guest@127.0.0.1:" + variable("BROKER_PORT")));
}

TEST_F(Connecting, ABlockingCallOnTheConnectionsThreadThrows) {
  publisher.publish(to_queue("a"), [&](const Outcome&) {
    EXPECT_THROW(publisher.flush(), std::logic_error);
    publisher.publish(to_queue("b"), note());
  });
  EXPECT_EQ(outcomes.next().status, Status::returned);
}

using Tls = testing::Test;

TEST_F(Tls, VerifiesTheBrokerAndCarriesLargeMessages) {
  const std::string port = variable("BROKER_TLS_PORT");
  const std::string url = "amqps://localhost:" + port;
  const ConnectionOptions trusting{.tls = {.ca_file = variable("BROKER_CA")}};
  EXPECT_THAT(failure_of([&] { Connection{url}; }).what(), HasSubstr("self-signed"));
  EXPECT_THAT(failure_of([&] { Connection("amqps://127.0.0.1:" + port, trusting); }).what(),
              HasSubstr("mismatch"));
  EXPECT_THROW(Connection(url + "?cacertfile=missing.pem"), std::invalid_argument);

  Connection connection(url + "?cacertfile=" + trusting.tls.ca_file);
  const Message message{.routing_key = unique_id(), .body = std::string(5'000'001, 'x')};
  connection.declare(Queue{.name = message.routing_key, .durable = false});
  Mailbox<bool> same;
  const Consumer consumer(connection, message.routing_key, [&](const Delivery& delivery) {
    same.put(delivery.body == message.body);
    return Verdict::done;
  });
  EXPECT_TRUE(Publisher(connection).publish(message).confirmed());
  EXPECT_TRUE(same.next());
}

class Failover : public Scenario {
 protected:
  Failover() : Scenario(variable("BROKER_URLS")) {}
};

TEST_F(Failover, NothingIsLostWithANode) {
  constexpr int count = 2'000;
  connection.declare(Queue{.name = queue, .retry_waits = {200ms, 200ms}, .quorum = true});
  std::mutex mutex;
  std::set<std::string> handled;
  const Consumer consumer(connection, queue, [&](const Delivery& delivery) {
    if (delivery.attempt == 1 && delivery.body.ends_with("7")) {
      return Verdict::retry;
    }
    const std::lock_guard lock(mutex);
    handled.insert(delivery.body);
    return Verdict::done;
  });
  const auto await_handled = [&](std::size_t goal) {
    await([&] {
      const std::lock_guard lock(mutex);
      return handled.size() >= goal;
    });
  };
  Publisher patient(connection, {.window = 100, .timeout = 60s});
  for (int number = 0; number < count; ++number) {
    patient.publish_after(number % 3 * 1s, to_queue(std::to_string(number)), note());
    if (number == 10) {
      // RabbitMQ can leave a quorum queue half made if a node dies while it is being declared.
      await_handled(11);
    } else if (number == count / 2) {
      ask_the_runner("kill");
      await([&] { return !connection.connected(); });
    }
  }
  for (int number = 0; number < count; ++number) {
    ASSERT_EQ(outcomes.next().reason, "");
  }
  await_handled(count);
}

}  // namespace waybill::test
