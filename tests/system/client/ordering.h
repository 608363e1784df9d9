#pragma once

#include "kit.h"

namespace waybill::test {

/// Groups and pace, which only Waybill has. `fill` gives every message the same routing key.
class Ordering : public Scenario {
 protected:
  /// Fails at the message "0" until the given attempt.
  Handler failing_before(int attempt) {
    return [this, attempt](const Delivery& delivery) {
      arrivals.put({delivery});
      if (delivery.body == "0" && delivery.attempt < attempt) {
        throw std::runtime_error("expected by the test");
      }
      return Verdict::done;
    };
  }

  /// Each as the body and the attempt.
  std::vector<std::string> next_attempts(std::size_t count) {
    std::vector<std::string> seen;
    while (seen.size() < count) {
      const Arrival arrival = arrivals.next();
      seen.push_back(arrival.body + "#" + std::to_string(arrival.attempt));
    }
    return seen;
  }

  void expect_a_spent_message_to_hold_its_key(ConsumerOptions options) {
    fill(2);
    options.retry_waits = {10ms};
    Consumer consumer(connection, queue, failing_before(3), options);
    EXPECT_THAT(next_attempts(2), ElementsAre("0#1", "0#2"));
    consumer.stop();
    ask_the_runner("replay " + queue);
    const Consumer mended(connection, queue, record());
    EXPECT_THAT(next_attempts(2), ElementsAre("0#1", "1#1"));
  }
};

TEST_F(Ordering, ARetryKeepsItsPlaceInAQueueThatAPolicyGroups) {
  connection.declare(Queue{.name = queue});
  ask_the_runner("group " + queue);
  fill(3);
  const Consumer consumer(connection, queue, failing_before(3),
                          {.workers = 4, .retry_waits = {50ms, 50ms}});
  EXPECT_THAT(next_attempts(5), ElementsAre("0#1", "0#2", "0#3", "1#1", "2#1"));
}

TEST_F(Ordering, AttemptsAreCountedAcrossConsumers) {
  connection.declare(Queue{.name = queue});
  fill(1);
  for (const char* attempt : {"0#1", "0#2", "0#3"}) {
    const Consumer consumer(connection, queue, failing_before(3),
                            {.retry_waits = {10ms, 10ms}, .limit = 1});
    EXPECT_THAT(next_attempts(1), ElementsAre(attempt));
  }
}

TEST_F(Ordering, ASpentMessageHoldsItsKey) {
  connection.declare(Queue{.name = queue, .groups = {.by = "routing_key"}});
  expect_a_spent_message_to_hold_its_key({});
}

TEST_F(Ordering, ASpentMessageHoldsItsKeyUnderAPolicyIfItIsParkedInPlace) {
  connection.declare(Queue{.name = queue});
  ask_the_runner("group " + queue);
  expect_a_spent_message_to_hold_its_key({.park_in_place = true});
}

TEST_F(Ordering, ALimitIsReachedThoughEachDeliveryWaitsForAVerdict) {
  connection.declare(Queue{.name = queue, .groups = {.by = "routing_key"}});
  fill(4);
  Consumer limited(connection, queue, failing_before(2), {.retry_waits = {10ms}, .limit = 4});
  EXPECT_THAT(next_attempts(4), ElementsAre("0#1", "0#2", "1#1", "2#1"));
  limited.stop();
  const Consumer rest(connection, queue, record());
  const Arrival next = arrivals.next();
  EXPECT_EQ(next.body, "3");
  EXPECT_FALSE(next.redelivered);
}

TEST_F(Ordering, ARetryCountsTowardsTheBreaker) {
  connection.declare(Queue{.name = queue, .pace = {.breaker_failures = 1, .breaker_wait = 300ms}});
  fill(1);
  const Consumer consumer(connection, queue, failing_before(2), {.retry_waits = {1ms}});
  const Arrival first = arrivals.next();
  EXPECT_GE(arrivals.next().at - first.at, 300ms);
}

TEST_F(Ordering, EachFieldIsItsArgument) {
  connection.declare(Queue{.name = queue,
                           .groups = {.by = "header:tenant",
                                      .concurrency = 0,
                                      .on_park = GroupOptions::OnPark::proceed,
                                      .rate = Rate{3, 10s}},
                           .pace = {.rate = Rate{100},
                                    .burst = 5,
                                    .max_in_flight = 6,
                                    .breaker_failures = 7,
                                    .breaker_wait = 8s}});
  Queue same{.name = queue,
             .arguments = {{"x-group-by", "header:tenant"},
                           {"x-group-concurrency", 0},
                           {"x-group-on-park", "continue"},
                           {"x-group-rate", "3/10000ms"},
                           {"x-delivery-rate", "100/1000ms"},
                           {"x-delivery-burst", 5},
                           {"x-max-in-flight", 6},
                           {"x-breaker-failures", 7},
                           {"x-breaker-wait", 8'000}}};
  EXPECT_NO_THROW(connection.declare(same));
  same.pace.burst = 4;
  EXPECT_THROW(connection.declare(same), Error);
}

TEST_F(Ordering, ABadValueIsRefusedByName) {
  EXPECT_THAT([&] { connection.declare(Queue{.name = queue, .pace = {.rate = Rate{0}}}); },
              testing::ThrowsMessage<Error>(HasSubstr("x-delivery-rate")));
  EXPECT_THAT([&] { connection.declare(Queue{.name = queue, .groups = {.by = "colour"}}); },
              testing::ThrowsMessage<Error>(HasSubstr("x-group-by")));
}

using WithoutOrdering = Scenario;

TEST_F(WithoutOrdering, GroupsAndPaceAreRefusedAndNothingIsDeclared) {
  EXPECT_THAT([&] { connection.declare(Queue{.name = queue, .groups = {.by = "type"}}); },
              testing::ThrowsMessage<Error>(HasSubstr("x-group-by")));
  EXPECT_THAT([&] { connection.declare(Queue{.name = queue, .pace = {.max_in_flight = 1}}); },
              testing::Throws<Error>(testing::Property(&Error::code, 540)));
  EXPECT_EQ(publisher.publish(to_queue("lost")).status, Status::returned);
  EXPECT_NO_THROW(connection.declare(Queue{.name = queue}));
}

}  // namespace waybill::test
