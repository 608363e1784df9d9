package waybill.spring;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import org.springframework.amqp.AmqpException;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.rabbit.connection.RabbitUtils;
import org.springframework.amqp.rabbit.support.DefaultMessagePropertiesConverter;
import org.springframework.amqp.rabbit.support.MessagePropertiesConverter;

/** A channel on which one thread at a time publishes and waits for the broker's answer. */
final class ConfirmChannel {
  private static final MessagePropertiesConverter PROPERTIES =
      new DefaultMessagePropertiesConverter();

  private final Channel channel;
  private volatile boolean returned;

  /** It is not one of Spring's channels, whose confirm mode is the application's to choose. */
  ConfirmChannel(Connection connection) throws IOException {
    channel = connection.createChannel();
    if (channel == null) {
      throw new IOException("The connection has no free channel");
    }
    channel.confirmSelect();
    channel.addReturnListener(message -> returned = true);
  }

  boolean isOpen() {
    return channel.isOpen();
  }

  /** Returns false if the message came back, and throws {@link AmqpException} after a nack. */
  boolean publish(String exchange, String routingKey, Message message, long timeoutMs)
      throws IOException, InterruptedException, TimeoutException {
    returned = false;
    var properties = PROPERTIES.fromMessageProperties(message.getMessageProperties(), UTF_8.name());
    channel.basicPublish(exchange, routingKey, true, properties, message.getBody());
    if (!channel.waitForConfirms(timeoutMs)) {
      throw new AmqpException(
          "The broker refused a message for exchange '%s' and routing key '%s'; its queue may be full"
              .formatted(exchange, routingKey));
    }
    return !returned;
  }

  /** Does not wait, as a broker that has not confirmed may not answer a close either. */
  void abandon() {
    CompletableFuture.runAsync(() -> RabbitUtils.closeChannel(channel));
  }
}
