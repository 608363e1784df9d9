#pragma once

#include "kit.h"

namespace waybill::test {

/// What a handler's exceptions do, on every kind of broker.
class Failing : public Scenario {
 protected:
  Arrival next_in(const std::string& name) {
    connection.declare(Queue{.name = name, .keep_existing = true});
    const Consumer consumer(connection, name, record());
    return arrivals.next();
  }

  /// One queue for each party that may keep the count and do the waiting.
  std::vector<Queue> each_kind(const std::vector<std::chrono::milliseconds>& waits) const {
    return {{.name = queue + ".plain"},
            {.name = queue + ".quorum", .quorum = true},
            {.name = queue + ".temporary", .durable = false},
            {.name = queue + ".waits", .retry_waits = waits}};
  }

  void declare_with_one_message(const Queue& declared) {
    connection.declare(declared);
    EXPECT_TRUE(publisher.publish({.routing_key = declared.name}).confirmed());
  }
};

TEST_F(Failing, EachAttemptSeesTheErrorOfTheOneBefore) {
  const auto handler = [&](const Delivery& delivery) {
    arrivals.put({delivery});
    if (delivery.attempt < 3) {
      throw std::runtime_error("Fehler Nº " + std::to_string(delivery.attempt));
    }
    return delivery.last_attempt ? Verdict::done : Verdict::retry;
  };
  const std::vector waits{10ms, 10ms, 10ms};
  for (const Queue& kind : each_kind(waits)) {
    declare_with_one_message(kind);
    const Consumer consumer(connection, kind.name, handler, {.retry_waits = waits});
    for (const char* error : {"", "Fehler Nº 1", "Fehler Nº 2", "Fehler Nº 2"}) {
      EXPECT_EQ(arrivals.next().last_error, error) << kind.name;
    }
  }
}

TEST_F(Failing, RetryAfterTakesThePlaceOfTheWaitAndSpendsAnAttempt) {
  for (const Queue& kind : each_kind({1h})) {
    declare_with_one_message(kind);
    const Consumer consumer(connection, kind.name, throwing(RetryAfter(100ms, "busy")),
                            {.retry_waits = {1h}});
    const Arrival first = arrivals.next();
    const Arrival second = arrivals.next();
    EXPECT_GE(second.at - first.at, 100ms) << kind.name;
    EXPECT_EQ(second.last_error, "busy");
    EXPECT_EQ(second.attempt, 2);
    EXPECT_TRUE(second.last_attempt);
  }
}

TEST_F(Failing, AWaitOutOfRangeBecomesTheNearestThatIsAllowed) {
  connection.declare(Queue{.name = queue});
  fill(1);
  Consumer consumer(connection, queue, [&](const Delivery& delivery) -> Verdict {
    arrivals.put({delivery});
    throw RetryAfter(delivery.attempt == 1 ? -1s : std::chrono::milliseconds::max(), "busy");
  });
  EXPECT_EQ(arrivals.next().attempt, 1);
  EXPECT_EQ(arrivals.next().attempt, 2);
  consumer.stop();
  EXPECT_THAT(drain(), ElementsAre());
}

TEST_F(Failing, AParkedCopyHasTheStartOfALongError) {
  connection.declare(Queue{.name = queue});
  fill(1);
  const std::string start(8'191, 'x');
  Consumer consumer(connection, queue, throwing(std::runtime_error(start + "é and more")),
                    {.retry_waits = {}});
  EXPECT_TRUE(arrivals.next().last_attempt);
  consumer.stop();
  EXPECT_EQ(next_in(queue + ".parked").last_error, start);
}

TEST_F(Failing, AnErrorIsShortenedToFitBesideLargeHeaders) {
  connection.declare(Queue{.name = queue});
  const Table headers{{"large", std::string(126'000, 'h')}};
  EXPECT_TRUE(publisher.publish({.routing_key = queue, .headers = headers}).confirmed());
  Consumer consumer(connection, queue, throwing(std::runtime_error(std::string(8'000, 'x'))),
                    {.retry_waits = {}});
  arrivals.next();
  consumer.stop();
  EXPECT_THAT(next_in(queue + ".parked").last_error, HasSubstr("xxxx"));
}

TEST_F(Failing, ParkNowPassesOverTheWaitsAndTheDeadLetterExchange) {
  const std::string dead = queue + ".dead";
  connection.declare(Queue{.name = dead});
  declare_with_one_message(
      {.name = queue,
       .retry_waits = {1h},
       .arguments = {{"x-dead-letter-exchange", ""}, {"x-dead-letter-routing-key", dead}}});
  Consumer consumer(connection, queue, throwing(ParkNow("cannot parse")), {.limit = 2});
  arrivals.next();
  consumer.stop();
  if (connection.has_extensions()) {
    ask_the_runner("replay " + queue);
  }
  const Arrival parked = next_in(connection.has_extensions() ? queue : queue + ".parked");
  EXPECT_EQ(parked.last_error, "cannot parse");
  EXPECT_EQ(parked.attempt, 1);
  EXPECT_EQ(ready_in(dead), 0);
}

TEST_F(Failing, ACountThatTheSenderWroteSpendsNoAttempt) {
  connection.declare(Queue{.name = queue});
  EXPECT_TRUE(
      publisher.publish({.routing_key = queue, .headers = {{"x-delivery-count", 9}}}).confirmed());
  EXPECT_EQ(next_in(queue).attempt, 1);
}

}  // namespace waybill::test
