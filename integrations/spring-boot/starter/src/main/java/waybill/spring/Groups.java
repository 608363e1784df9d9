package waybill.spring;

import java.time.Duration;
import java.util.Locale;
import org.springframework.util.Assert;

/** Order and fairness by key. By default a key's messages are handled one at a time, in order. */
public final class Groups extends QueueArguments {
  /** Whether a parked message holds back the rest of its key. */
  public enum OnPark {
    HOLD,
    CONTINUE
  }

  private Groups(String source) {
    set("x-group-by", source);
  }

  public static Groups byHeader(String name) {
    Assert.hasLength(name, "x-group-by needs a header's name");
    return new Groups("header:" + name);
  }

  public static Groups byRoutingKey() {
    return new Groups("routing_key");
  }

  public static Groups byCorrelationId() {
    return new Groups("correlation_id");
  }

  public static Groups byAppId() {
    return new Groups("app_id");
  }

  public static Groups byType() {
    return new Groups("type");
  }

  /** How many messages of one key may be out at once. 0 is no limit, which leaves fairness. */
  public Groups concurrency(int messages) {
    setCount("x-group-concurrency", messages, 0);
    return this;
  }

  public Groups onPark(OnPark action) {
    set("x-group-on-park", action.name().toLowerCase(Locale.ROOT));
    return this;
  }

  /** A rate for each key. */
  public Groups rate(long messages, Duration per) {
    setRate("x-group-rate", messages, per);
    return this;
  }
}
