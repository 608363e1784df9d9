package waybill.spring;

import java.time.Duration;
import java.util.AbstractMap;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import org.springframework.util.Assert;

/** Arguments for {@code QueueBuilder.withArguments}. */
abstract class QueueArguments extends AbstractMap<String, Object> {
  private final Map<String, Object> arguments = new LinkedHashMap<>();

  @Override
  public Set<Entry<String, Object>> entrySet() {
    return Collections.unmodifiableMap(arguments).entrySet();
  }

  final void set(String name, Object value) {
    arguments.put(name, value);
  }

  final void setCount(String name, long count, long least) {
    Assert.isTrue(count >= least, () -> name + " must be at least " + least + ", not " + count);
    set(name, count);
  }

  final void setDuration(String name, Duration span) {
    set(name, Millis.positive(name, span));
  }

  final void setRate(String name, long messages, Duration per) {
    Assert.isTrue(messages > 0, () -> name + " must be above zero, not " + messages);
    set(name, messages + "/" + Millis.positive(name, per) + "ms");
  }
}
