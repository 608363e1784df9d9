package waybill.spring;

import java.time.Duration;

/** Limits on a queue's deliveries, over all its consumers. */
public final class Pace extends QueueArguments {
  /** No limits yet. */
  public Pace() {}

  public Pace rate(long messages, Duration per) {
    setRate("x-delivery-rate", messages, per);
    return this;
  }

  /** A rate, of which {@code burst} messages may go at once. */
  public Pace rate(long messages, Duration per, int burst) {
    setCount("x-delivery-burst", burst, 1);
    return rate(messages, per);
  }

  /** The most unacknowledged deliveries. */
  public Pace maxInFlight(int messages) {
    setCount("x-max-in-flight", messages, 1);
    return this;
  }

  /** After this many failures in a row, sends one message after each wait until one succeeds. */
  public Pace breaker(int failures, Duration wait) {
    setCount("x-breaker-failures", failures, 1);
    setDuration("x-breaker-wait", wait);
    return this;
  }
}
