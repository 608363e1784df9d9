package example.outbox;

import example.Journal;
import org.springframework.amqp.AmqpRejectAndDontRequeueException;
import org.springframework.amqp.rabbit.annotation.Argument;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.support.AmqpHeaders;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;

/**
 * Ships each order once, however often its message is delivered. The message id is recorded in the
 * same transaction as the shipment, and Spring acks only after that has committed.
 */
@Component
class Inbox {
  private final JdbcTemplate sql;
  private final Journal journal;

  Inbox(JdbcTemplate sql, Journal journal) {
    this.sql = sql;
    this.journal = journal;
  }

  @Transactional
  @RabbitListener(
      queuesToDeclare =
          @Queue(
              name = "shipping",
              arguments = @Argument(name = "x-retry-schedule", value = "10s,1m,1h")))
  public void ship(
      String order, @Header(name = AmqpHeaders.MESSAGE_ID, required = false) String messageId) {
    if (messageId == null || messageId.isEmpty()) {
      // No later try would find an id. With a retry schedule, Waybill parks what is rejected.
      throw new AmqpRejectAndDontRequeueException("no message id");
    }
    if (sql.update("INSERT INTO inbox VALUES (?) ON CONFLICT DO NOTHING", messageId) == 0) {
      journal.note(order, "already shipped");
      return;
    }
    sql.update("INSERT INTO shipments (order_id) VALUES (?)", order);
    journal.note(order, "shipped");
  }
}
