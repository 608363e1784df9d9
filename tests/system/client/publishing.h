#pragma once

#include "kit.h"
#include "waybill/delivery_check.h"

namespace waybill::test {

using Publishing = Scenario;

TEST_F(Publishing, EveryPropertyAndHeaderTypeArrives) {
  connection.declare(Queue{.name = queue});
  const Message sent{.routing_key = queue,
                     .body = std::string(300'000, '\0'),
                     .message_id = "id",
                     .content_type = "text/plain",
                     // In alphabetical order, into which RabbitMQ 4 sorts them.
                     .headers = {{"bytes", Bytes{std::byte{0}, std::byte{255}}},
                                 {"flag", true},
                                 {"large", std::int64_t{-1} << 62},
                                 {"nested", Array{1, "two", Table{{"three", 3}}}},
                                 {"null", Value()},
                                 {"price", Decimal{2, 1999}},
                                 {"real", 0.25},
                                 {"text", "żółw"},
                                 {"time", Timestamp(1'700'000'000s)}},
                     .correlation_id = "c",
                     .reply_to = "r",
                     .expiration = "600000",
                     .content_encoding = "identity",
                     .type = "t",
                     .user_id = "guest",
                     .app_id = "a",
                     .priority = 3,
                     .timestamp = Timestamp(1'700'000'001s)};
  EXPECT_TRUE(publisher.publish(sent).confirmed());
  EXPECT_TRUE(publisher.publish({.routing_key = queue, .persistent = false}).confirmed());
  const Consumer consumer(connection, queue, record());
  const auto parts = [](const Message& m) {
    return std::tie(m.body, m.message_id, m.content_type, m.headers, m.persistent, m.correlation_id,
                    m.reply_to, m.expiration, m.content_encoding, m.type, m.user_id, m.app_id,
                    m.priority, m.timestamp);
  };
  EXPECT_TRUE(parts(arrivals.next()) == parts(sent));
  EXPECT_TRUE(parts(arrivals.next()) == parts({.persistent = false}));
}

TEST_F(Publishing, EachMessageOfAPipelineGetsItsOwnOutcome) {
  connection.declare(Queue{.name = queue});
  const std::string full = queue + ".full";
  connection.declare(
      Queue{.name = full, .arguments = {{"x-max-length", 0}, {"x-overflow", "reject-publish"}}});
  const std::vector<std::tuple<Message, Status, int>> kinds{
      {{.routing_key = "nowhere"}, Status::returned, 312},
      {{.routing_key = "nowhere", .mandatory = false}, Status::confirmed, 0},
      {{.exchange = "missing"}, Status::nacked, 404},
      {{.routing_key = full}, Status::nacked, 0},
      {{.routing_key = std::string(256, 'k')}, Status::nacked, 406},
      {{.routing_key = queue, .expiration = "soon"}, Status::nacked, 406},
      {{.routing_key = queue, .user_id = "someone else"}, Status::nacked, 406},
      {{.routing_key = queue, .headers = {{"h", std::string(200'000, 'h')}}}, Status::nacked, 406}};
  std::vector<std::string> expected;
  for (int round = 0; round < 3; ++round) {
    for (const auto& [message, status, code] : kinds) {
      publisher.publish(to_queue(expected.emplace_back(std::to_string(expected.size()))), note());
      publisher.publish(message, [status, code](const Outcome& outcome) {
        EXPECT_EQ(outcome.status, status) << outcome.reason;
        EXPECT_EQ(outcome.code, code) << outcome.reason;
      });
    }
  }
  publisher.flush();
  ASSERT_EQ(outcomes.size(), expected.size());
  while (outcomes.size() > 0) {
    EXPECT_EQ(outcomes.next().reason, "");
  }
  EXPECT_EQ(drain(), expected);
}

TEST_F(Publishing, AnExchangeThatWasMissingWorksOnceDeclared) {
  connection.declare(Queue{.name = queue});
  for (int number = 0; number < 5'000; ++number) {
    publisher.publish({.exchange = queue}, [](const Outcome& lost) { EXPECT_EQ(lost.code, 404); });
  }
  publisher.flush();
  connection.declare(Exchange{queue, "fanout"});
  connection.declare(Binding{queue, queue});
  EXPECT_TRUE(publisher.publish({.exchange = queue}).confirmed());
}

TEST_F(Publishing, FindsTheMessageThatClosedTheChannel) {
  connection.declare(Queue{.name = queue});
  for (int number = 0; number < 40; ++number) {
    Message message = to_queue(std::to_string(number));
    if (number == 20) {
      message.headers.set("CC", 5);
    }
    publisher.publish(message, [number](const Outcome& outcome) {
      EXPECT_EQ(outcome.status, number == 20 ? Status::nacked : Status::confirmed) << number;
    });
  }
  publisher.flush();
  const std::vector<std::string> bodies = drain();
  EXPECT_EQ(std::set(bodies.begin(), bodies.end()).size(), 39);
  EXPECT_TRUE(bodies.size() == 39 || !connection.has_extensions());
}

TEST_F(Publishing, SendsAgainWhatWasNotConfirmed) {
  connection.declare(Queue{.name = queue});
  Proxy proxy;
  Connection fragile(proxy.url(), {.reconnect_wait_max = 100ms});
  Publisher resending(fragile);
  Publisher once(fragile, {.resend = false});
  EXPECT_TRUE(resending.publish(to_queue("a")).confirmed());
  EXPECT_TRUE(once.publish(to_queue("b")).confirmed());
  proxy.mode = Proxy::Mode::drop_answers;
  resending.publish(to_queue("c"), note());
  await([&] { return ready_in(queue) == 3; });
  once.publish(to_queue("d"), note());
  await([&] { return ready_in(queue) == 4; });
  proxy.cut(fragile);
  EXPECT_EQ(outcomes.next().status, Status::unknown);
  proxy.mode = Proxy::Mode::pass;
  EXPECT_EQ(outcomes.next().status, Status::confirmed);
  if (connection.has_extensions()) {
    EXPECT_THAT(drain(), ElementsAre("a", "b", "c", "d"));
  } else {
    EXPECT_THAT(drain(), ElementsAre("a", "b", "c", "d", "c"));
  }
}

TEST_F(Publishing, TheWindowBlocksAndAnOutageEndsAsUnknown) {
  Proxy proxy;
  Connection fragile(proxy.url());
  Publisher narrow(fragile, {.window = 2, .timeout = 200ms});
  proxy.cut(fragile);
  const auto start = Clock::now();
  for (int number = 0; number < 3; ++number) {
    narrow.publish(to_queue("a"), note());
  }
  EXPECT_GE(Clock::now() - start, 200ms);
  narrow.flush();
  ASSERT_EQ(outcomes.size(), 3);
  const Outcome outcome = outcomes.next();
  EXPECT_EQ(outcome.status, Status::unknown);
  EXPECT_THAT(outcome.reason, HasSubstr("no outcome within 200 ms"));
}

TEST_F(Publishing, AShortDelayDoesNotWaitBehindALongOne) {
  connection.declare(Exchange{queue, "topic"});
  connection.declare(Queue{.name = queue});
  connection.declare(Binding{queue, queue, "order.*"});
  const Consumer consumer(connection, queue, record());
  Message message{.exchange = queue, .routing_key = "order.7", .headers = {{"mine", 1}}};
  EXPECT_EQ(publisher.publish_after(std::chrono::days{3'652}, message).reason, "");
  EXPECT_EQ(publisher.publish_after(std::chrono::days{3'653}, message).code, 406);

  message.body = "after";
  const auto start = Clock::now();
  EXPECT_EQ(publisher.publish_after(405ms, message).reason, "");
  const Arrival arrival = arrivals.next();
  EXPECT_EQ(arrival.body, "after");
  EXPECT_GE(arrival.at - start, 405ms);
  EXPECT_EQ(arrival.exchange, queue);
  EXPECT_EQ(arrival.routing_key, "order.7");
  Table headers = arrival.headers;
  headers.erase("x-opt-delivery-time");
  EXPECT_TRUE(headers == message.headers);

  const auto due = std::chrono::system_clock::now() + 300ms;
  EXPECT_EQ(publisher.publish_at(due, arrival).reason, "");
  EXPECT_EQ(arrivals.next().body, "after");
  EXPECT_GE(std::chrono::system_clock::now(), due);
  EXPECT_EQ(publisher.publish_at(due - 1h, to_queue("past")).reason, "");
  EXPECT_EQ(arrivals.next().body, "past");
}

TEST_F(Publishing, ADelayToNowhereIsReported) {
  EXPECT_EQ(publisher.publish_after(1s, to_queue("a")).status, Status::returned);
  EXPECT_EQ(publisher.publish_after(1s, {.exchange = "missing"}).code, 404);
}

TEST_F(Publishing, CancelsAHeldMessageOrSaysThatItCannot) {
  connection.declare(Queue{.name = queue});
  const Message timer{.routing_key = queue, .schedule_key = "order-1"};
  if (!connection.has_extensions()) {
    EXPECT_EQ(publisher.publish_after(1h, timer).code, 540);
    EXPECT_EQ(publisher.cancel(timer).code, 540);
    EXPECT_EQ(publisher.publish_after(1h, {.routing_key = queue, .expiration = "1"}).code, 540);
    return;
  }
  EXPECT_TRUE(publisher.publish_after(1h, timer).confirmed());
  publisher.cancel(timer, [](const Outcome& first) { EXPECT_EQ(first.status, Status::confirmed); });
  EXPECT_EQ(publisher.cancel(timer).status, Status::returned);
}

TEST_F(Publishing, PublishesARecurringMessageOrSaysThatItCannot) {
  connection.declare(Queue{.name = queue});
  const Message job{.routing_key = queue, .schedule_key = "report"};
  const Outcome outcome = publisher.publish_recurring({"@yearly", "Europe/Berlin"}, job);
  EXPECT_EQ(outcome.code, connection.has_extensions() ? 0 : 540);
  EXPECT_EQ(publisher.publish_recurring({"@daily"}, {.routing_key = queue}).code, 406);
  if (!connection.has_extensions()) return;
  EXPECT_EQ(publisher.publish_recurring({"@daily", "Mars/Olympus"}, job).code, 406);
  EXPECT_TRUE(publisher.cancel(job).confirmed());

  checks::Sender sender(connection, queue, nullptr);
  const Message checked{.message_id = "id", .headers = {{"x-schedule-cron", "@daily"}}};
  EXPECT_THROW((void)sender.send(checked), std::invalid_argument);
}

}  // namespace waybill::test
