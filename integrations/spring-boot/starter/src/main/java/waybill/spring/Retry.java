package waybill.spring;

import java.time.Duration;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.util.Assert;

/** How long a queue's failed messages wait, and when it gives up and parks them. */
public final class Retry extends QueueArguments {
  /** What becomes of a message that is rejected without requeue. */
  public enum OnReject {
    DROP,
    PARK,
    RETRY
  }

  private Retry() {}

  /** One retry after each wait. */
  public static Retry after(Duration... waits) {
    Assert.notEmpty(waits, "x-retry-schedule needs at least one wait");
    var retry = new Retry();
    retry.set(
        "x-retry-schedule",
        Stream.of(waits)
            .map(wait -> Millis.positive("x-retry-schedule", wait) + "ms")
            .collect(Collectors.joining(",")));
    return retry;
  }

  /** Waits that grow by {@code first} each time. The limit is 20 retries unless one is set. */
  public static Retry linear(Duration first, Duration longest) {
    var retry = new Retry();
    retry.setDuration("x-delayed-retry-min", first);
    retry.setDuration("x-delayed-retry-max", longest);
    Assert.isTrue(first.compareTo(longest) <= 0, "The first wait is longer than the longest");
    return retry;
  }

  /** Waits that are multiplied each time. The limit is 20 retries unless one is set. */
  public static Retry exponential(Duration first, double multiplier, Duration longest) {
    Assert.isTrue(multiplier >= 1, () -> "The multiplier must be at least 1, not " + multiplier);
    Retry retry = linear(first, longest);
    retry.set("x-delayed-retry-multiplier", multiplier);
    return retry;
  }

  /** The most retries, or -1 for any number. Past a schedule's end its last wait repeats. */
  public Retry limit(int retries) {
    setCount("x-delivery-limit", retries, -1);
    return this;
  }

  /** Lengthens each wait by up to this percentage. */
  public Retry jitter(int percent) {
    Assert.isTrue(percent <= 1000, () -> "x-retry-jitter may be at most 1000, not " + percent);
    setCount("x-retry-jitter", percent, 0);
    return this;
  }

  /** The default is {@link OnReject#PARK}. */
  public Retry onReject(OnReject action) {
    set("x-on-reject", action.name().toLowerCase(Locale.ROOT));
    return this;
  }
}
