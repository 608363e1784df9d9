package example.outbox;

import example.Journal;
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
  @RabbitListener(queuesToDeclare = @Queue("shipping"))
  public void ship(String order, @Header(AmqpHeaders.MESSAGE_ID) String messageId) {
    if (sql.update("INSERT INTO inbox VALUES (?) ON CONFLICT DO NOTHING", messageId) == 0) {
      journal.note(order, "already shipped");
      return;
    }
    sql.update("INSERT INTO shipments (order_id) VALUES (?)", order);
    journal.note(order, "shipped");
  }
}
