package waybill.spring;

import java.time.Duration;
import java.time.Instant;
import org.springframework.util.Assert;

/** Times as the broker takes them. They are rounded up, so that nothing happens early. */
final class Millis {
  static final Duration LONGEST = Duration.ofDays(3652);

  private Millis() {}

  static long of(Instant time) {
    return time.plusNanos(999_999).toEpochMilli();
  }

  /** A negative delay means now. */
  static long delay(String name, Duration delay) {
    Assert.notNull(delay, () -> name + " is null");
    Assert.isTrue(
        delay.compareTo(LONGEST) <= 0, () -> name + " may be at most 3652 days, not " + delay);
    return delay.isNegative() ? 0 : delay.plusNanos(999_999).toMillis();
  }

  static long positive(String name, Duration span) {
    long millis = delay(name, span);
    Assert.isTrue(millis > 0, () -> name + " must be above zero, not " + span);
    return millis;
  }
}
