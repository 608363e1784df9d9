package waybill.spring;

import java.time.Duration;
import java.time.Instant;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.HashMap;
import java.util.Map;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessagePostProcessor;
import org.springframework.util.Assert;

/**
 * When the broker delivers a message. Give one to {@link Outbox#send}, {@link Publisher#send} or
 * {@code RabbitTemplate.convertAndSend}. Immutable.
 */
public final class Schedule implements MessagePostProcessor {
  private final Map<String, Object> headers;

  private Schedule(Map<String, Object> headers) {
    this.headers = headers;
  }

  /** At this time by the broker's clock, or at once if it has passed. */
  public static Schedule at(Instant time) {
    return new Schedule(Map.of(Headers.TIME, Millis.of(time)));
  }

  /** This long after the broker receives the message. */
  public static Schedule after(Duration delay) {
    return new Schedule(Map.of(Headers.DELAY, Millis.delay("The delay", delay)));
  }

  /** At each time that the expression names, until the key is cancelled or replaced. */
  public static Schedule cron(String key, String expression, ZoneId zone) {
    Assert.hasText(expression, "The cron expression is empty");
    String zoneName = zone.normalized().equals(ZoneOffset.UTC) ? "UTC" : zone.getId();
    Assert.isTrue(
        ZoneId.getAvailableZoneIds().contains(zoneName),
        () -> "The zone must have a name, such as Europe/Berlin, and not be the offset " + zone);
    return new Schedule(Map.of(Headers.CRON, expression, Headers.ZONE, zoneName)).key(key);
  }

  /** Names the message until it is due, and replaces one that waits under that name. */
  public Schedule key(String key) {
    Assert.hasLength(key, "The schedule key is empty");
    var named = new HashMap<>(headers);
    named.put(Headers.SCHEDULE_KEY, key);
    return new Schedule(named);
  }

  /** Makes the message that cancels what waits under this key. */
  static Message cancellation(String key) {
    return new Schedule(Map.of(Headers.CANCEL, true))
        .key(key)
        .postProcessMessage(new Message(new byte[0]));
  }

  @Override
  public Message postProcessMessage(Message message) {
    // A message that was received still bears the time at which it was due.
    Map<String, Object> target = message.getMessageProperties().getHeaders();
    target.remove(Headers.EXCHANGE_DELAY);
    target.remove(Headers.DELAY);
    target.remove(Headers.TIME);
    target.putAll(headers);
    return message;
  }
}
