#pragma once

#include <latch>
#include <set>

#include "kit.h"
#include "waybill/delivery_check.h"

namespace waybill::test {

class Consuming : public Scenario {
 protected:
  void expect_attempts_after(const std::vector<std::chrono::milliseconds>& waits) {
    Arrival previous = arrivals.next();
    EXPECT_EQ(previous.attempt, 1);
    for (const auto wait : waits) {
      EXPECT_FALSE(previous.last_attempt);
      const Arrival next = arrivals.next();
      EXPECT_EQ(next.attempt, previous.attempt + 1);
      EXPECT_GE(next.at - previous.at, wait);
      EXPECT_EQ(next.routing_key, previous.routing_key);
      EXPECT_EQ(next.exchange, previous.exchange);
      previous = next;
    }
    EXPECT_TRUE(previous.last_attempt);
  }
};

TEST_F(Consuming, WorkersHandleEachMessageOnceAndAcknowledgeAll) {
  connection.declare(Queue{.name = queue});
  fill(3'000);
  Consumer consumer(connection, queue, record(), {.workers = 4, .prefetch = 50});
  std::set<std::string> bodies;
  while (bodies.size() < 3'000) {
    ASSERT_TRUE(bodies.insert(arrivals.next().body).second);
  }
  consumer.stop();
  EXPECT_THAT(drain(), ElementsAre());
}

TEST_F(Consuming, RetriesOnTheQueuesScheduleAndThenParks) {
  connection.declare(Exchange{queue, "fanout"});
  connection.declare(Queue{.name = queue, .retry_waits = {100ms, 100ms, 200ms}});
  connection.declare(Binding{queue, queue});
  Consumer consumer(connection, queue, record(Verdict::retry));
  EXPECT_TRUE(publisher.publish({.exchange = queue, .routing_key = "key"}).confirmed());
  expect_attempts_after({100ms, 100ms, 200ms});
  consumer.stop();
  EXPECT_THAT(drain(), ElementsAre());
  EXPECT_EQ(ready_in(queue + ".parked"), connection.has_extensions() ? 0 : 1);
}

TEST_F(Consuming, AnExceptionBacksOffEvenOnAQueueThatDropsDuplicates) {
  connection.declare(Queue{.name = queue, .arguments = {{"x-dedup-window", 60'000}}});
  const Handler fail = throwing(std::runtime_error("expected by the test"));
  Consumer consumer(connection, queue, fail, {.retry_waits = {100ms, 100ms}});
  EXPECT_TRUE(publisher.publish({.routing_key = queue, .message_id = "m"}).confirmed());
  expect_attempts_after({100ms, 100ms});
  consumer.stop();
  EXPECT_EQ(ready_in(queue + ".parked"), 1);
}

TEST_F(Consuming, AnExistingQueueWithoutTheScheduleStillBacksOff) {
  Connection(broker_url()).declare(Queue{.name = queue});
  connection.declare(Queue{.name = queue, .retry_waits = {100ms}, .keep_existing = true});
  const Consumer consumer(connection, queue, record(Verdict::retry));
  fill(1);
  expect_attempts_after({100ms});
}

TEST_F(Consuming, ATemporaryQueueRetriesToo) {
  connection.declare(Queue{.name = queue, .durable = false});
  const Consumer consumer(connection, queue, record(Verdict::retry), {.retry_waits = {50ms}});
  fill(1);
  expect_attempts_after({50ms});
}

TEST_F(Consuming, RejectedAndSpentMessagesAreDeadLettered) {
  const std::string dead = queue + ".dead";
  connection.declare(Exchange{dead});
  connection.declare(Queue{.name = dead});
  connection.declare(Binding{dead, dead, "key"});
  connection.declare(Exchange{queue});
  connection.declare(Queue{
      .name = queue, .retry_waits = {100ms}, .arguments = {{"x-dead-letter-exchange", dead}}});
  connection.declare(Binding{queue, queue, "key"});
  const Consumer consumer(connection, queue, [](const Delivery& delivery) {
    return delivery.body == "0" ? Verdict::reject : Verdict::retry;
  });
  for (const char* body : {"0", "1"}) {
    EXPECT_TRUE(publisher.publish({queue, "key", body}).confirmed());
  }
  const Consumer mourner(connection, dead, record());
  EXPECT_EQ(arrivals.next().body, "0");
  const Arrival spent = arrivals.next();
  EXPECT_EQ(spent.body, "1");
  EXPECT_EQ(spent.attempt, 1);
}

TEST_F(Consuming, APostponedMessageSpendsNoAttemptAndIsNeverAcknowledged) {
  connection.declare(Queue{.name = queue, .retry_waits = {1h}});
  fill(3);
  const auto handler = [&](const Delivery& delivery) {
    arrivals.put({delivery});
    return delivery.body == "0" ? Verdict::postpone : Verdict::done;
  };
  Consumer consumer(connection, queue, handler, {.postpone_wait = 50ms});
  for (int others = 0, repeats = 0; others < 2 || repeats < 3;) {
    const Arrival arrival = arrivals.next();
    EXPECT_EQ(arrival.attempt, 1);
    ++(arrival.body == "0" ? repeats : others);
  }
  consumer.stop();
  await([&] { return ready_in(queue) > 0; });
  EXPECT_EQ(ready_in(queue), 1);
}

TEST_F(Consuming, StopWaitsForTheRunningHandlerAndReturnsTheRest) {
  connection.declare(Queue{.name = queue});
  fill(3);
  std::latch may_finish(1);
  Consumer consumer(connection, queue, [&](const Delivery& delivery) {
    arrivals.put({delivery});
    may_finish.wait();
    return Verdict::done;
  });
  EXPECT_EQ(arrivals.next().body, "0");
  std::jthread stopper([&] { consumer.stop(); });
  await([&] { return connection.declare(Queue{.name = queue}).consumers == 0; });
  may_finish.count_down();
  stopper.join();
  await([&] { return ready_in(queue) > 0; });
  EXPECT_THAT(drain(), ElementsAre("1", "2"));
}

TEST_F(Consuming, AVerdictFromBeforeALossAcknowledgesNothing) {
  connection.declare(Queue{.name = queue});
  fill(1);
  Proxy proxy;
  Connection fragile(proxy.url(), {.reconnect_wait_max = 100ms});
  std::latch redelivered(1);
  const auto handler = [&](const Delivery& delivery) {
    arrivals.put({delivery});
    if (delivery.redelivered) {
      return Verdict::postpone;
    }
    redelivered.wait();
    return Verdict::done;
  };
  Consumer consumer(fragile, queue, handler, {.workers = 2, .postpone_wait = 1h});
  EXPECT_FALSE(arrivals.next().redelivered);
  proxy.cut(fragile);
  proxy.mode = Proxy::Mode::pass;
  EXPECT_TRUE(arrivals.next().redelivered);
  redelivered.count_down();
  consumer.stop();
  await([&] { return ready_in(queue) == 1; });
}

TEST_F(Consuming, ALimitLeavesTheNextMessageUntouched) {
  connection.declare(Queue{.name = queue});
  fill(30);
  Consumer limited(connection, queue, record(), {.prefetch = 8, .limit = 20});
  for (int number = 0; number < 20; ++number) {
    EXPECT_EQ(arrivals.next().body, std::to_string(number));
  }
  limited.stop();
  const Consumer rest(connection, queue, record());
  const Arrival next = arrivals.next();
  EXPECT_EQ(next.body, "20");
  EXPECT_FALSE(next.redelivered);
}

TEST_F(Consuming, ADeletedQueueIsDeclaredAndConsumedAgain) {
  connection.declare(Queue{.name = queue});
  const Consumer consumer(connection, queue, record());
  ask_the_runner("delete " + queue);
  await([&] { return publisher.publish(to_queue("after")).confirmed(); });
  EXPECT_EQ(arrivals.next().body, "after");
}

TEST_F(Consuming, AReceiptTellsOnlyTheFinalOutcome) {
  connection.declare(Queue{.name = queue, .retry_waits = {100ms}});
  checks::Sender sender(connection, queue + ".resend", nullptr, 1h);
  const auto handler = [](const Delivery& delivery) {
    if (delivery.message_id == "parks") {
      throw ParkNow("expected by the test");
    }
    if (delivery.message_id == "throws" || delivery.attempt == 1) {
      throw std::runtime_error("expected by the test");
    }
    return delivery.message_id == "good" ? Verdict::done : Verdict::reject;
  };
  const Consumer consumer(connection, queue, checks::with_receipts(connection, handler));
  const Consumer receipts(connection, checks::receipts_queue, record());
  for (const std::string id : {"throws", "parks", "bad", "good"}) {
    EXPECT_TRUE(sender.send({.routing_key = queue, .message_id = id}).confirmed());
    const Arrival receipt = arrivals.next();
    EXPECT_EQ(receipt.message_id, id);
    EXPECT_EQ(*receipt.headers.get<std::string>("x-outcome"), id == "good" ? "done" : "failed");
  }
}

TEST_F(Consuming, AResendGetsPastAQueueThatDropsDuplicates) {
  connection.declare(Queue{.name = queue, .arguments = {{"x-dedup-window", 60'000}}});
  Message message{.routing_key = queue, .body = "again", .message_id = "id"};
  checks::Sender sender(connection, queue + ".resend", [&](const auto&) { return message; }, 1h);
  EXPECT_TRUE(sender.send(message).confirmed());
  EXPECT_TRUE(
      publisher.publish({.routing_key = queue + ".resend", .message_id = "id"}).confirmed());
  const Consumer consumer(connection, queue, record());
  EXPECT_EQ(arrivals.next().body, "again");
  EXPECT_EQ(*arrivals.next().headers.get<std::string>("x-receipt-to"), "waybill.receipts");
}

}  // namespace waybill::test
