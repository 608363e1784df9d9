package waybill.spring;

import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessagePostProcessor;
import org.springframework.amqp.core.MessageProperties;
import org.springframework.util.Assert;

/**
 * Sends a message if, and only if, the caller's transaction commits. It inserts a row into {@code
 * waybill_outbox}, which Waybill's relay publishes. Safe on any thread.
 */
public class Outbox {
  private static final String INSERT =
      "INSERT INTO waybill_outbox (exchange, routing_key, body, message_id, content_type,"
          + " ordering_key, headers, properties) VALUES (?, ?, ?, ?, ?, ?, %1$s, %1$s)";
  private static final Map<Dialect, String> INSERTS =
      Stream.of(Dialect.values())
          .collect(
              Collectors.toMap(
                  dialect -> dialect, dialect -> INSERT.formatted(dialect.jsonParameter())));

  private final Database database;
  private final MessageFactory messages;
  private final String orderingKey;

  Outbox(Database database, MessageFactory messages, String orderingKey) {
    this.database = database;
    this.messages = messages;
    this.orderingKey = orderingKey;
  }

  /** An outbox whose messages reach the broker in order with all others that have this key. */
  public Outbox orderedBy(String key) {
    Assert.hasLength(key, "The ordering key is empty");
    return new Outbox(database, messages, key);
  }

  /**
   * Sends an object, or a {@link Message} as it is.
   *
   * @param options such as a {@link Schedule}
   * @return the message id
   * @throws IllegalTransactionStateException outside a transaction on the data source
   */
  public String send(
      String exchange, String routingKey, Object payload, MessagePostProcessor... options) {
    database.requireTransaction("The outbox");
    Message message = messages.create(exchange, routingKey, payload, options);
    MessageProperties properties = message.getMessageProperties();
    // The relay fails a row with a time that its broker would ignore.
    messages.times().fit(exchange, properties, true);
    JsonColumns json = JsonColumns.of(properties);
    database
        .jdbc()
        .update(
            INSERTS.get(database.dialect()),
            row -> {
              row.setString(1, exchange);
              row.setString(2, routingKey);
              row.setBytes(3, message.getBody());
              row.setString(4, properties.getMessageId());
              row.setString(5, properties.getContentType());
              row.setString(6, orderingKey);
              row.setString(7, json.headers());
              row.setString(8, json.properties());
            });
    return properties.getMessageId();
  }

  /** Cancels the message that was sent this way, if it still waits under a {@link Schedule#key}. */
  public void cancel(String exchange, String routingKey, String scheduleKey) {
    send(exchange, routingKey, Schedule.cancellation(scheduleKey));
  }
}
