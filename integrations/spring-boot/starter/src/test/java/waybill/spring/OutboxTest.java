package waybill.spring;

import static java.time.Duration.ofMinutes;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static waybill.spring.Application.eventually;
import static waybill.spring.Application.header;
import static waybill.spring.Application.id;

import java.util.ArrayList;
import java.util.Date;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessageBuilder;
import org.springframework.amqp.core.MessageProperties;
import org.springframework.amqp.support.converter.MessageConverter;
import org.springframework.amqp.support.converter.SimpleMessageConverter;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.transaction.IllegalTransactionStateException;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;
import waybill.junit.StoredMessage;
import waybill.junit.WaybillExtension;

/** The outbox, with the broker's own relay, on each database. */
class OutboxTest {
  static class Beans {
    @Bean
    MessageConverter shouting() {
      return new SimpleMessageConverter() {
        @Override
        protected Message createMessage(Object object, MessageProperties properties) {
          return super.createMessage(
              object instanceof StringBuilder text ? text + "!" : object, properties);
        }
      };
    }
  }

  @Nested
  class OnPostgresql extends Cases {
    OnPostgresql() {
      super("postgresql");
    }
  }

  @Nested
  class OnMariaDb extends Cases {
    OnMariaDb() {
      super("mysql");
    }
  }

  @Nested
  class OnSqlite extends Cases {
    OnSqlite() {
      super("sqlite");
    }
  }

  @Test
  void withoutAutoCommitItStillRefusesARowThatNobodyWouldCommit() {
    var database = new TestDatabase("postgresql");
    try (var waybill = WaybillExtension.start().relay(() -> database.url);
        var app =
            new Application(
                waybill, database, Beans.class, "spring.datasource.hikari.auto-commit=false")) {
      String queue = app.queue();
      Runnable send = () -> app.bean(Outbox.class).send("", queue, "x");
      var elsewhere =
          new TransactionTemplate(
              new DataSourceTransactionManager(database.jdbc().getDataSource()));
      elsewhere.executeWithoutResult(
          status -> {
            assertThatThrownBy(send::run).hasMessageContaining("on another");
            app.bean(JdbcTemplate.class).execute("SELECT 1");
            assertThatThrownBy(send::run).hasMessageContaining("on another");
          });

      var transaction = app.bean(TransactionTemplate.class);
      var fresh = new TransactionTemplate(transaction.getTransactionManager());
      fresh.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRES_NEW);
      List<Throwable> late = new ArrayList<>();
      var callbacks =
          new TransactionSynchronization() {
            @Override
            public void beforeCommit(boolean readOnly) {
              send.run();
            }

            @Override
            public void afterCommit() {
              fresh.executeWithoutResult(status -> send.run());
              late.add(catchThrowable(send::run));
            }

            @Override
            public void afterCompletion(int status) {
              late.add(catchThrowable(send::run));
            }
          };
      transaction.executeWithoutResult(
          status -> TransactionSynchronizationManager.registerSynchronization(callbacks));
      assertThat(late)
          .hasSize(2)
          .allSatisfy(refusal -> assertThat(refusal).hasMessageContaining("has ended"));
      waybill.settle();
      assertThat(waybill.ready(queue)).hasSize(2);
    }
  }

  @TestInstance(TestInstance.Lifecycle.PER_CLASS)
  abstract static class Cases {
    private final TestDatabase database;
    private final WaybillExtension waybill;
    private final Application app;
    private final Outbox outbox;
    private final TransactionTemplate transaction;
    private String queue;

    Cases(String dialect) {
      database = new TestDatabase(dialect);
      waybill = WaybillExtension.start().relay(() -> database.url);
      app = new Application(waybill, database, Beans.class);
      outbox = app.bean(Outbox.class);
      transaction = app.bean(TransactionTemplate.class);
    }

    @BeforeEach
    void declare() {
      queue = app.queue();
    }

    @AfterAll
    void stop() {
      app.close();
      waybill.close();
    }

    private void commit(Runnable work) {
      transaction.executeWithoutResult(status -> work.run());
    }

    private List<String> ready() {
      waybill.settle();
      return waybill.ready(queue).stream().map(StoredMessage::payload).toList();
    }

    @Test
    void onlyWhatCommitsIsSentAndByTheApplicationsConverter() {
      transaction.executeWithoutResult(
          status -> {
            outbox.send("", queue, "rolled back");
            status.setRollbackOnly();
          });
      String id = transaction.execute(status -> outbox.send("", queue, new StringBuilder("hello")));
      assertThat(ready()).containsExactly("hello!");
      assertThat(app.take(queue).getMessageProperties().getMessageId()).isEqualTo(id);
    }

    @Test
    void itRefusesToRunOutsideAWritingTransactionOnItsDataSource() {
      Runnable send = () -> outbox.send("", queue, "x");
      assertThatThrownBy(send::run)
          .isInstanceOf(IllegalTransactionStateException.class)
          .hasMessageContaining("@Transactional");
      var elsewhere =
          new TransactionTemplate(
              new DataSourceTransactionManager(
                  new DriverManagerDataSource("jdbc:sqlite::memory:")));
      assertThatThrownBy(() -> elsewhere.executeWithoutResult(status -> send.run()))
          .hasMessageContaining("on another");
      var reading = new TransactionTemplate(transaction.getTransactionManager());
      reading.setReadOnly(true);
      assertThatThrownBy(() -> reading.executeWithoutResult(status -> send.run()))
          .hasMessageContaining("read-only");
      assertThat(ready()).isEmpty();
    }

    @Test
    void bodyHeadersAndPropertiesArriveAsTheyWere() {
      String text = "'\"\\); --\n naïve 卡 😀";
      Map<String, Object> headers =
          Map.of(
              "text",
              text,
              "big",
              Long.MAX_VALUE,
              "yes",
              true,
              "real",
              0.5,
              "nested",
              Map.of("list", List.of(text)));
      Message sent =
          MessageBuilder.withBody(new byte[] {0, -1, 39})
              .copyHeaders(headers)
              .setMessageId(text)
              .setContentType("image/png")
              .setContentEncoding("gzip")
              .setCorrelationId("c")
              .setReplyTo("r")
              .setExpiration("600000")
              .setPriority(3)
              .setType("t")
              .setAppId("a")
              .setTimestamp(new Date(1_700_000_000_000L))
              .build();
      commit(() -> outbox.orderedBy(text).send("", queue, sent));
      Message got = app.take(queue);
      assertThat(got.getBody()).isEqualTo(sent.getBody());
      assertThat(got.getMessageProperties().getHeaders()).containsAllEntriesOf(headers);
      assertThat(got.getMessageProperties())
          .usingRecursiveComparison()
          .comparingOnlyFields(
              "messageId",
              "contentType",
              "contentEncoding",
              "correlationId",
              "replyTo",
              "expiration",
              "priority",
              "type",
              "appId",
              "timestamp")
          .isEqualTo(sent.getMessageProperties());
    }

    @Test
    void whatTheRelayCouldNotSendIsRefusedToTheCaller() {
      assertThatThrownBy(
              () -> commit(() -> outbox.send("", queue, "x", header("sum", new byte[1]))))
          .hasMessageContaining("byte[] in 'sum'");
      assertThatThrownBy(() -> commit(() -> outbox.send("", "k".repeat(256), "x")))
          .hasMessageContaining("routing key");
    }

    @Test
    void aDeadLetterCanBeSentOn() {
      String dead = app.queue();
      String dying =
          app.queue(
              Map.of(
                  "x-message-ttl",
                  0,
                  "x-dead-letter-exchange",
                  "",
                  "x-dead-letter-routing-key",
                  dead));
      app.bean(Publisher.class).send("", dying, "late");
      Message letter = app.take(dead);
      commit(() -> outbox.send("", queue, letter));
      assertThat(app.take(queue).getMessageProperties().getXDeathHeader())
          .singleElement()
          .satisfies(death -> assertThat(death.get("reason")).isEqualTo("expired"));
    }

    @Test
    void aScheduleIsKeptByTheBrokerAndCancelledByItsKey() {
      commit(
          () -> {
            outbox.send("", queue, "unpaid", Schedule.after(ofMinutes(30)).key("a"));
            outbox.send("", queue, "paid", Schedule.after(ofMinutes(30)).key("b"));
            outbox.cancel("", queue, "b");
            outbox.cancel("", queue, "never sent");
          });
      waybill.advance(ofMinutes(29));
      assertThat(ready()).isEmpty();
      waybill.restart();
      waybill.advance(ofMinutes(2));
      assertThat(ready()).containsExactly("unpaid");
    }

    @Test
    void aFailedMessageHoldsBackTheRestOfItsKeyOnly() {
      commit(
          () -> {
            outbox.orderedBy("a").send("", "nowhere", "first");
            outbox.orderedBy("a").send("", queue, "second");
            outbox.orderedBy("b").send("", queue, "other");
          });
      eventually(() -> assertThatThrownBy(waybill::settle).hasMessageContaining("NO_ROUTE"));
      assertThat(app.take(queue).getBody()).asString().isEqualTo("other");
      assertThat(waybill.ready(queue)).isEmpty();
      database.jdbc().update("DELETE FROM waybill_outbox WHERE status = 'failed'");
      assertThat(ready()).containsExactly("second");
    }
  }
}
