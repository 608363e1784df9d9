package waybill.spring;

import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.Map;
import java.util.WeakHashMap;
import org.springframework.amqp.core.Correlation;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessagePostProcessor;
import org.springframework.amqp.core.MessageProperties;
import org.springframework.amqp.rabbit.connection.CorrelationData;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.util.StringUtils;

/** Adds ids to what one template sends, and puts its times in the broker's form. */
final class OutgoingDefaults implements MessagePostProcessor {
  private record Sent(String exchange, String routingKey, ByteBuffer body) {}

  private record Ids(Sent sent, String messageId, String publishId) {}

  private final RabbitTemplate template;
  private final TimeHeaders times;
  private final Map<CorrelationData, Ids> idsByCorrelation =
      Collections.synchronizedMap(new WeakHashMap<>());

  OutgoingDefaults(RabbitTemplate template, TimeHeaders times) {
    this.template = template;
    this.times = times;
  }

  @Override
  public Message postProcessMessage(Message message) {
    return postProcessMessage(message, null, template.getExchange(), template.getRoutingKey());
  }

  @Override
  public Message postProcessMessage(
      Message original, Correlation correlation, String exchange, String routingKey) {
    Message message = PropertiesCopy.messageLike(original);
    MessageProperties properties = message.getMessageProperties();
    Ids ids =
        idsOf(new Sent(exchange, routingKey, ByteBuffer.wrap(message.getBody())), correlation);
    // The parts of a batch share its properties, so with an id they would look like repeats.
    boolean isBatch = properties.getHeaders().containsKey(MessageProperties.SPRING_BATCH_FORMAT);
    if (!isBatch && !StringUtils.hasLength(properties.getMessageId())) {
      MessageFactory.identify(properties, ids.messageId());
    }
    properties.getHeaders().putIfAbsent(Headers.PUBLISH_ID, ids.publishId());
    if (TimeHeaders.isTimed(properties)) {
      try (var connection = template.getConnectionFactory().createConnection()) {
        times.fit(exchange, properties, Capabilities.isWaybill(connection.getDelegate()));
      }
    }
    return message;
  }

  /** Only a resend after a nack keeps its ids. Any other repeat may be meant. */
  private Ids idsOf(Sent sent, Correlation correlation) {
    var fresh = new Ids(sent, MessageFactory.newId(), MessageFactory.newId());
    if (!(correlation instanceof CorrelationData data)) {
      return fresh;
    }
    return idsByCorrelation.merge(
        data,
        fresh,
        (earlier, unused) -> wasNacked(data) && earlier.sent().equals(sent) ? earlier : fresh);
  }

  @SuppressWarnings("removal") // Spring AMQP 3 has no other name for it.
  private static boolean wasNacked(CorrelationData data) {
    CorrelationData.Confirm confirm = data.getFuture().getNow(null);
    return confirm != null && !confirm.isAck();
  }
}
