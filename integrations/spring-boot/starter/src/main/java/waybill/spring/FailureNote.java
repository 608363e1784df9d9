package waybill.spring;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.amqp.core.Message;
import org.springframework.util.StringUtils;

/** What the broker is told of a listener's exception, before the container rejects the message. */
final class FailureNote {
  private static final String EXCHANGE = "amq.waybill.failure";
  // The broker keeps 8 KiB, and whole stack traces would crowd out the root cause.
  private static final int FRAMES_MAX = 5;
  private static final int MESSAGE_CHARS_MAX = 1000;

  private final byte[] text;
  private final AMQP.BasicProperties properties;

  FailureNote(Throwable failure) {
    List<Throwable> causes = ownCauses(failure);
    text =
        causes.stream()
            .map(FailureNote::describe)
            .collect(Collectors.joining("\nCaused by: "))
            .getBytes(UTF_8);
    Throwable verdict = Causes.verdict(causes.get(0)).orElse(null);
    Map<String, Object> headers = new HashMap<>();
    if (verdict instanceof RetryAfter retry) {
      headers.put(Headers.RETRY_AFTER, retry.waitMs());
    } else if (verdict instanceof ParkNow) {
      headers.put(Headers.PARK, true);
    }
    properties = new AMQP.BasicProperties.Builder().headers(headers).build();
  }

  void send(Channel channel, List<Message> messages) throws IOException {
    for (Message message : messages) {
      String tag = Long.toString(message.getMessageProperties().getDeliveryTag());
      channel.basicPublish(EXCHANGE, tag, properties, text);
    }
  }

  /** Leaves out Spring's wrappers, since the broker sums up failures by their first line. */
  private static List<Throwable> ownCauses(Throwable failure) {
    List<Throwable> causes = Causes.of(failure);
    int first = 0;
    for (int index = 1; index < causes.size(); index++) {
      // By name, as its package differs between Spring AMQP's releases.
      if (causes
          .get(index - 1)
          .getClass()
          .getSimpleName()
          .equals("ListenerExecutionFailedException")) {
        first = index;
      }
    }
    return causes.subList(first, causes.size());
  }

  private static String describe(Throwable cause) {
    return StringUtils.truncate(cause.toString(), MESSAGE_CHARS_MAX)
        + Stream.of(cause.getStackTrace())
            .limit(FRAMES_MAX)
            .map(frame -> "\n\tat " + frame)
            .collect(Collectors.joining());
  }
}
