package waybill.spring;

import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ShutdownSignalException;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeoutException;
import org.springframework.amqp.AmqpConnectException;
import org.springframework.amqp.AmqpException;
import org.springframework.amqp.AmqpIOException;
import org.springframework.amqp.AmqpTimeoutException;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessagePostProcessor;
import org.springframework.amqp.rabbit.connection.ConnectionFactory;

/**
 * Sends a message and waits until the broker has stored it. After a lost connection it sends it
 * again with the same publish id, so that it is stored once. It takes no part in a transaction:
 * {@link Outbox} does. Safe on any thread.
 */
public class Publisher {
  private static final long RESEND_PAUSE_MS = 100;

  private final ConnectionFactory connections;
  private final MessageFactory messages;
  private final Duration timeout;
  private final Map<Connection, ConfirmChannels> channels = new ConcurrentHashMap<>();

  Publisher(ConnectionFactory connections, MessageFactory messages, Duration timeout) {
    // An alarm blocks a connection that publishes, which must not be the listeners'.
    this.connections =
        Objects.requireNonNullElse(connections.getPublisherConnectionFactory(), connections);
    this.messages = messages;
    this.timeout = timeout;
  }

  /**
   * Sends an object, or a {@link Message} as it is.
   *
   * @param options such as a {@link Schedule}
   * @return the message id
   * @throws AmqpTimeoutException if it is unknown whether the broker has the message
   * @throws AmqpException if the broker refused it, or no queue took it
   */
  public String send(
      String exchange, String routingKey, Object payload, MessagePostProcessor... options) {
    Message message = messages.create(exchange, routingKey, payload, options);
    if (!publish(exchange, routingKey, message)) {
      throw new AmqpException(
          "No queue is bound to exchange '%s' with routing key '%s'"
              .formatted(exchange, routingKey));
    }
    return message.getMessageProperties().getMessageId();
  }

  /**
   * Cancels the message that was sent this way and waits under a {@link Schedule#key key}.
   *
   * @return false if there is none, as when it is already due
   */
  public boolean cancel(String exchange, String routingKey, String scheduleKey) {
    return publish(
        exchange,
        routingKey,
        messages.create(exchange, routingKey, Schedule.cancellation(scheduleKey)));
  }

  private boolean publish(String exchange, String routingKey, Message message) {
    message
        .getMessageProperties()
        .getHeaders()
        .putIfAbsent(Headers.PUBLISH_ID, MessageFactory.newId());
    long deadline = System.nanoTime() + timeout.toNanos();
    try {
      while (true) {
        try {
          return publishOnce(exchange, routingKey, message, deadline);
        } catch (IOException
            | TimeoutException
            | ShutdownSignalException
            | AmqpConnectException
            | AmqpIOException
            | AmqpTimeoutException e) {
          if (e instanceof ShutdownSignalException close
              && close.getReason() instanceof AMQP.Channel.Close refusal) {
            throw new AmqpException(refusal.getReplyText(), e);
          }
          if (System.nanoTime() - deadline >= 0) {
            throw new AmqpTimeoutException(
                "The broker confirmed nothing within " + timeout.toMillis() + " ms", e);
          }
          Thread.sleep(RESEND_PAUSE_MS);
        }
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new AmqpTimeoutException("Interrupted while waiting for the broker's confirm", e);
    }
  }

  private boolean publishOnce(String exchange, String routingKey, Message message, long deadline)
      throws IOException, InterruptedException, TimeoutException {
    // Asked for each time, as a routing factory chooses by the calling thread.
    Connection connection;
    try (var shared = connections.createConnection()) {
      connection = shared.getDelegate();
    }
    if (connection == null) {
      throw new IOException("The connection has closed");
    }
    messages
        .times()
        .fit(exchange, message.getMessageProperties(), Capabilities.isWaybill(connection));
    return channelsOf(connection).publish(exchange, routingKey, message, deadline);
  }

  private ConfirmChannels channelsOf(Connection connection) {
    if (!channels.containsKey(connection)) {
      channels.keySet().removeIf(other -> !other.isOpen());
    }
    return channels.computeIfAbsent(connection, ConfirmChannels::new);
  }
}
