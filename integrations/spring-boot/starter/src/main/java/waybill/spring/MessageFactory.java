package waybill.spring;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.UUID;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessageDeliveryMode;
import org.springframework.amqp.core.MessagePostProcessor;
import org.springframework.amqp.core.MessageProperties;
import org.springframework.amqp.support.AmqpHeaders;
import org.springframework.amqp.support.converter.MessageConverter;
import org.springframework.util.Assert;
import org.springframework.util.StringUtils;

/** Makes the messages that the outbox and the publisher send. */
final class MessageFactory {
  private final MessageConverter converter;
  private final TimeHeaders times;

  MessageFactory(MessageConverter converter, TimeHeaders times) {
    this.converter = converter;
    this.times = times;
  }

  /** The result has a message id and is persistent, unless an option says otherwise. */
  Message create(
      String exchange, String routingKey, Object payload, MessagePostProcessor... options) {
    requireShortString("exchange", exchange);
    requireShortString("routing key", routingKey);
    Assert.notNull(payload, "The payload is null");
    Message message =
        payload instanceof Message given
            ? PropertiesCopy.messageLike(given)
            : converter.toMessage(payload, new MessageProperties());
    if (message.getMessageProperties().getDeliveryMode() == null) {
      message.getMessageProperties().setDeliveryMode(MessageDeliveryMode.PERSISTENT);
    }
    for (MessagePostProcessor option : options) {
      message = option.postProcessMessage(message, null, exchange, routingKey);
    }
    MessageProperties properties = message.getMessageProperties();
    if (!StringUtils.hasLength(properties.getMessageId())) {
      identify(properties, newId());
    }
    requireShortString("message id", properties.getMessageId());
    return message;
  }

  TimeHeaders times() {
    return times;
  }

  /** A part of a batch that is sent on with an id of its own is a part no longer. */
  static void identify(MessageProperties properties, String id) {
    properties.setMessageId(id);
    properties.getHeaders().remove(AmqpHeaders.BATCH_SIZE);
  }

  static String newId() {
    return UUID.randomUUID().toString();
  }

  private static void requireShortString(String name, String text) {
    Assert.notNull(text, () -> "The " + name + " is null");
    Assert.isTrue(
        text.getBytes(UTF_8).length <= 255, () -> "The " + name + " may have at most 255 bytes");
  }
}
