package bench;

import java.util.List;
import java.util.function.Consumer;
import org.springframework.amqp.core.MessageProperties;
import org.springframework.amqp.support.converter.MessageConverter;
import org.springframework.context.ApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.util.Assert;
import waybill.spring.Outbox;

/** Transactions that store an order and its message: by a plain insert, or through the outbox. */
final class Commits {
  private final JdbcTemplate jdbc;
  private final TransactionTemplate transaction;
  private long lastId;

  private Commits(ApplicationContext context) {
    jdbc = context.getBean(JdbcTemplate.class);
    transaction = context.getBean(TransactionTemplate.class);
    jdbc.execute("CREATE TABLE orders (id BIGINT PRIMARY KEY, note TEXT)");
  }

  static List<Bench.Side> sides() {
    ApplicationContext context = Bench.application().run();
    var commits = new Commits(context);
    Outbox outbox = context.getBean(Outbox.class);
    MessageConverter json = context.getBean(MessageConverter.class);
    String insert = "INSERT INTO waybill_outbox (routing_key, body) VALUES ('orders', ?)";
    return List.of(
        count ->
            commits.time(
                count,
                order ->
                    commits.jdbc.update(
                        insert, (Object) json.toMessage(order, new MessageProperties()).getBody())),
        count -> commits.time(count, order -> outbox.send("", "orders", order)));
  }

  private long time(int count, Consumer<Bench.Order> send) {
    long start = System.nanoTime();
    for (int done = 0; done < count; done++) {
      var order = new Bench.Order(++lastId);
      transaction.executeWithoutResult(
          status -> {
            jdbc.update("INSERT INTO orders VALUES (?, ?)", order.id(), order.note());
            send.accept(order);
          });
    }
    long spent = System.nanoTime() - start;
    Assert.state(jdbc.update("DELETE FROM waybill_outbox") == count, "rows are missing");
    return spent;
  }
}
