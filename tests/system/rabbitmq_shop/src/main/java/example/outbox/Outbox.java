package example.outbox;

import java.nio.charset.StandardCharsets;
import org.springframework.http.HttpStatus;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

/**
 * Saves an order and its message in one transaction, so there are both or neither. There is no
 * callback to write: {@code waybill relay} publishes the row until it is confirmed and routed.
 */
@RestController
class Outbox {
  private final JdbcTemplate sql;

  Outbox(JdbcTemplate sql) {
    this.sql = sql;
  }

  @Transactional
  @PostMapping("/outbox/{order}")
  public void place(@PathVariable String order, @RequestParam int amount) {
    sql.update("INSERT INTO orders (id, amount) VALUES (?, ?)", order, amount);
    sql.update(
        """
        INSERT INTO waybill_outbox (routing_key, message_id, content_type, body)
        VALUES ('shipping', ?, 'text/plain', ?)
        """,
        "ship-" + order,
        order.getBytes(StandardCharsets.UTF_8));

    // A failure this late takes the message back with the order.
    if (amount > 1000) {
      throw new ResponseStatusException(HttpStatus.PAYMENT_REQUIRED);
    }
  }
}
