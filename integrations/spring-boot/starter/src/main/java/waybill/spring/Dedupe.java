package waybill.spring;

import java.time.Duration;
import org.springframework.util.Assert;

/** Has a queue drop a message whose id it has accepted before. */
public final class Dedupe extends QueueArguments {
  private Dedupe() {}

  /** Remembers each id for this long from its first arrival. */
  public static Dedupe within(Duration window) {
    var dedupe = new Dedupe();
    dedupe.setDuration("x-dedup-window", window);
    return dedupe;
  }

  /** Takes the key from this header, where a message has it. */
  public Dedupe byHeader(String name) {
    Assert.hasLength(name, "x-deduplication-header needs a header's name");
    set(Headers.DEDUPE_KEY, name);
    return this;
  }
}
