package waybill.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static waybill.spring.Application.eventually;
import static waybill.spring.Application.queues;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.amqp.core.Declarables;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessageBuilder;
import org.springframework.amqp.core.MessageProperties;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.batch.SimpleBatchingStrategy;
import org.springframework.amqp.support.AmqpHeaders;
import org.springframework.beans.factory.support.StaticListableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import waybill.junit.WaybillExtension;

/** What could not keep its promise says so. */
class MisuseTest {
  @RegisterExtension static final WaybillExtension WAYBILL = WaybillExtension.start();

  static class Final {
    @Inbox("a")
    @RabbitListener(queues = "a")
    final void listen(String order) {}
  }

  static class NoListener {
    @Receipts
    void listen(String order) {}
  }

  static class Asynchronous {
    @Inbox("a")
    @RabbitListener(queues = "a")
    CompletableFuture<Void> listen(String order) {
      return CompletableFuture.completedFuture(null);
    }
  }

  static class NoKeep {
    @Inbox(value = "a", keep = "0s")
    @RabbitListener(queues = "a")
    void listen(String order) {}
  }

  static class Fine {
    @Bean
    static Declarables declared() {
      return queues("a");
    }

    @Inbox("a")
    @RabbitListener(queues = "a")
    void listen(String order) {}
  }

  static class Unfit {
    @Bean
    static Declarables declared() {
      return queues("manual", "read-only", "parts", "forwarded");
    }

    @Inbox("manual")
    @RabbitListener(queues = "manual", ackMode = "MANUAL")
    void manual(String order) {}

    @Inbox("read-only")
    @Transactional(readOnly = true)
    @RabbitListener(queues = "read-only")
    void readOnly(String order) {}

    @Inbox("parts")
    @RabbitListener(queues = {"parts", "forwarded"})
    void parts(String order) {}
  }

  private static void assertParked(String queue, String reason) {
    eventually(() -> assertThat(WAYBILL.parked(queue)).hasSize(1));
    assertThat(WAYBILL.parked(queue).get(0).lastError()).contains(reason);
  }

  /** As a BatchingRabbitTemplate makes it. */
  private static Message batchOfTwo(String id) {
    return MessageBuilder.withBody(new byte[] {0, 0, 0, 1, 'a', 0, 0, 0, 1, 'b'})
        .setHeader(
            MessageProperties.SPRING_BATCH_FORMAT, MessageProperties.BATCH_FORMAT_LENGTH_HEADER4)
        .setHeader(AmqpHeaders.BATCH_SIZE, 2)
        .setContentType("text/plain")
        .setMessageId(id)
        .build();
  }

  @Test
  void whatAnInboxWouldLoseOrNeverFinishIsParked() {
    var database = new TestDatabase("postgresql");
    try (var app = new Application(WAYBILL, database, Unfit.class)) {
      Publisher publisher = app.bean(Publisher.class);
      publisher.send("", "manual", "x");
      assertParked("manual", "MANUAL");
      publisher.send("", "read-only", "x");
      assertParked("read-only", "read-only transaction");
      publisher.send("", "parts", batchOfTwo("shared"));
      assertParked("parts", "the parts of a batch share one");

      new SimpleBatchingStrategy(2, 1000, 1000)
          .deBatch(batchOfTwo(null), part -> publisher.send("", "forwarded", part));
      WAYBILL.settle();
      assertThat(database.jdbc().queryForList("SELECT * FROM waybill_inbox")).hasSize(2);
    }
  }

  private static void assertRefused(Class<?> beans, String reason) {
    assertThatThrownBy(() -> new Application(WAYBILL, null, beans)).hasStackTraceContaining(reason);
  }

  @Test
  void theApplicationDoesNotStart() {
    assertRefused(Final.class, "may not be private, final or static");
    assertRefused(NoListener.class, "needs @RabbitListener");
    assertRefused(Asynchronous.class, "must finish its work before it returns");
    assertRefused(NoKeep.class, "must be above zero");
    assertRefused(Fine.class, "javax.sql.DataSource");
  }

  @Test
  void anInboxWithoutJdbcIsNotIgnored() {
    new ApplicationContextRunner()
        .withClassLoader(new FilteredClassLoader(JdbcTemplate.class))
        .withConfiguration(AutoConfigurations.of(WaybillAutoConfiguration.class))
        .withBean(Fine.class)
        .run(
            context ->
                assertThat(context.getStartupFailure())
                    .hasStackTraceContaining("needs spring-boot-starter-jdbc"));
  }

  @Test
  void aScheduleIsRefusedForAnotherBroker() {
    var times = new TimeHeaders(new StaticListableBeanFactory());
    var message = Schedule.after(Duration.ofHours(1)).postProcessMessage(new Message(new byte[0]));
    assertThatThrownBy(() -> times.fit("", message.getMessageProperties(), false))
        .hasMessageContaining("x-opt-delivery-delay needs Waybill");
  }

  @Test
  void aDirectCallIsRefused() {
    try (var app = new Application(WAYBILL, new TestDatabase("sqlite"), Fine.class)) {
      assertThatThrownBy(() -> app.bean(Fine.class).listen("x"))
          .hasMessageContaining("only a listener container may call it");
    }
  }
}
