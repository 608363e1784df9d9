package waybill.spring;

import static java.time.Duration.ofDays;
import static java.time.Duration.ofMinutes;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;
import static waybill.spring.Application.eventually;
import static waybill.spring.Application.id;
import static waybill.spring.Application.queues;

import java.io.File;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.amqp.core.AmqpAdmin;
import org.springframework.amqp.core.Queue;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.connection.ConnectionFactory;
import org.springframework.amqp.rabbit.listener.RabbitListenerEndpointRegistry;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.UncategorizedSQLException;
import waybill.junit.WaybillExtension;

/** Both ends of the delivery check, with the real checker between them. */
class DeliveryCheckTest {
  @RegisterExtension static final WaybillExtension WAYBILL = WaybillExtension.start();

  private static final List<String> HANDLED = new CopyOnWriteArrayList<>();

  static class Beans {
    @Bean
    Queue invoices() {
      return QueueBuilder.durable("invoices").withArguments(Dedupe.within(ofDays(1))).build();
    }

    @Bean
    DeliveryCheck check(ConnectionFactory connections, Publisher publisher) {
      return new DeliveryCheck(
          connections, publisher, "billing.resend", ofMinutes(1), id -> Optional.of(invoice(id)));
    }

    @Receipts
    @RabbitListener(id = "invoices", queues = "invoices", autoStartup = "false")
    void handle(String invoice) {
      if (invoice.equals("bad")) {
        throw new ParkNow("unreadable");
      }
      HANDLED.add(invoice);
    }
  }

  private static DeliveryCheck.Outgoing invoice(String id) {
    return new DeliveryCheck.Outgoing("", "invoices", id);
  }

  @Test
  void aLostMessageIsSentAgainUntilItHasAReceipt() throws IOException {
    var database = new TestDatabase("sqlite");
    String binary =
        Objects.requireNonNullElse(System.getenv("WAYBILL"), System.getProperty("waybill.binary"));
    Process checker = null;
    try (var app = new Application(WAYBILL, null, Beans.class)) {
      app.bean(DeliveryCheck.class).send("lost", invoice("lost"));
      app.bean(AmqpAdmin.class).purgeQueue("invoices");
      app.bean(DeliveryCheck.class).send("fine", invoice("fine"));
      app.bean(RabbitListenerEndpointRegistry.class).getListenerContainer("invoices").start();
      checker =
          new ProcessBuilder(binary, "checker", "--db", database.url, "--broker", WAYBILL.amqpUrl())
              .redirectErrorStream(true)
              .redirectOutput(new File("target/checker.log"))
              .start();
      awaitStatus(database, "fine", "done");

      WAYBILL.advance(ofMinutes(1));
      awaitStatus(database, "lost", "done");
      WAYBILL.advance(ofMinutes(1));
      eventually(() -> assertThat(WAYBILL.scheduled("waybill.checks")).isEmpty());
      assertThat(HANDLED).containsExactly("fine", "lost");

      app.bean(DeliveryCheck.class).send("bad", invoice("bad"));
      awaitStatus(database, "bad", "failed");
    } finally {
      if (checker != null) {
        checker.destroyForcibly();
      }
    }
  }

  private static void awaitStatus(TestDatabase database, String id, String status) {
    String query = "SELECT status FROM waybill_checks WHERE message_id = ?";
    await()
        .ignoreException(UncategorizedSQLException.class)
        .atMost(ofSeconds(30))
        .until(
            () -> database.jdbc().queryForList(query, String.class, id), List.of(status)::equals);
  }
}
