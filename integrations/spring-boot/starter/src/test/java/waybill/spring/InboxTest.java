package waybill.spring;

import static java.time.Duration.ofMinutes;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static waybill.spring.Application.eventually;
import static waybill.spring.Application.id;
import static waybill.spring.Application.queues;

import java.io.IOException;
import java.nio.file.Files;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.amqp.core.Declarables;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.config.ContainerCustomizer;
import org.springframework.amqp.rabbit.connection.ConnectionFactory;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.rabbit.listener.SimpleMessageListenerContainer;
import org.springframework.context.annotation.Bean;
import org.springframework.dao.DataAccessException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import waybill.junit.StoredMessage;
import waybill.junit.WaybillExtension;

/** The inbox, on each database. */
class InboxTest {
  private static final AtomicInteger DEADLOCKS = new AtomicInteger();

  static class Listeners {
    private final JdbcTemplate jdbc;
    private final Outbox outbox;
    private final Set<String> failedOnce = ConcurrentHashMap.newKeySet();

    Listeners(JdbcTemplate jdbc, Outbox outbox) {
      this.jdbc = jdbc;
      this.outbox = outbox;
    }

    @Bean
    static Declarables queues() {
      return new Declarables(
          Stream.of("plain", "declared", "brief", "old", "forwarded")
              .map(
                  name ->
                      QueueBuilder.durable(name).withArguments(Retry.after(ofMinutes(1))).build())
              .toList());
    }

    @Bean
    static ContainerCustomizer<SimpleMessageListenerContainer> quickToReconnect() {
      return container -> container.setRecoveryInterval(50);
    }

    @Inbox("billing")
    @RabbitListener(queues = "plain", concurrency = "3")
    void plain(String order) throws IOException {
      jdbc.update("INSERT INTO done VALUES (?)", order);
      if (order.startsWith("fails once") && failedOnce.add(order)) {
        throw new IOException("a checked exception");
      }
      if (order.equals("bad SQL")) {
        jdbc.update("INSERT INTO done VALUES (NULL)");
      }
      if (order.equals("caught SQL")) {
        assertThatThrownBy(() -> jdbc.update("INSERT INTO done VALUES (NULL)"))
            .isInstanceOf(DataAccessException.class);
      }
      if (order.equals("deadlocks")) {
        DEADLOCKS.incrementAndGet();
        throw new IOException(new SQLException("deadlock", "40001"));
      }
      if (order.equals("forward")) {
        outbox.send("", "forwarded", order);
      }
    }

    @Inbox("shipping")
    @Transactional
    @RabbitListener(queues = "declared")
    void declared(String order) throws IOException {
      plain(order);
    }

    @Inbox(value = "brief", keep = "${keep}")
    @RabbitListener(queues = "brief")
    void brief(String order) throws IOException {
      plain(order);
    }

    @Inbox("rig")
    @RabbitListener(queues = "old")
    void old(String order) throws IOException {
      plain(order);
    }
  }

  @Nested
  class OnPostgresql extends ServerCases {
    OnPostgresql() {
      super("postgresql");
    }

    @Test
    void aCaughtSqlErrorIsNotTakenForACommit() {
      String id = "caught";
      send("old", id, "caught SQL");
      assertThat(done()).isEmpty();
      assertThat(waybill.scheduled("old"))
          .filteredOn(message -> message.messageId().equals(id))
          .singleElement()
          .extracting(StoredMessage::lastError)
          .asString()
          .contains("did it catch an SQL error?", "not-null");
    }
  }

  @Nested
  class OnMariaDb extends ServerCases {
    OnMariaDb() {
      super("mysql");
    }
  }

  @Nested
  class OnSqlite extends Cases {
    OnSqlite() {
      super("sqlite");
    }

    @Test
    void aMethodThatAlwaysDeadlocksSpendsAnAttemptAfterFiveRuns() {
      send("old", "stuck", "deadlocks");
      waybill.advance(ofMinutes(1));
      assertThat(waybill.parked("old"))
          .extracting(StoredMessage::messageId)
          .containsExactly("stuck");
      assertThat(DEADLOCKS).hasValue(10);
    }
  }

  abstract static class ServerCases extends Cases {
    ServerCases(String dialect) {
      super(dialect);
    }

    @Test
    void anOutageSpendsNoAttempt() throws InterruptedException {
      database.kill();
      try {
        send("plain", "during an outage", "a");
        send("declared", "during an outage", "b");
        // Longer than the pool waits for a connection.
        Thread.sleep(800);
      } finally {
        database.start();
      }
      assertThat(done()).containsExactly("a", "b");
    }
  }

  @TestInstance(TestInstance.Lifecycle.PER_CLASS)
  abstract static class Cases {
    final TestDatabase database;
    final WaybillExtension waybill;
    private final Application app;
    private final JdbcTemplate jdbc;

    Cases(String dialect) {
      database = new TestDatabase(dialect);
      jdbc = database.jdbc();
      jdbc.execute("CREATE TABLE done (name VARCHAR(99) NOT NULL)");
      waybill = WaybillExtension.start().relay(() -> database.url);
      app = new Application(waybill, database, Listeners.class, "keep=200ms");
    }

    @BeforeEach
    void forget() {
      jdbc.update("DELETE FROM done");
    }

    @AfterAll
    void stop() {
      app.close();
      waybill.close();
    }

    void send(String queue, String id, String order) {
      app.bean(Publisher.class).send("", queue, order, id(id));
    }

    List<String> done() {
      waybill.settle();
      return jdbc.queryForList("SELECT name FROM done ORDER BY name", String.class);
    }

    @Test
    void racingCopiesTakeEffectOnceForEachInbox() {
      for (int copy = 0; copy < 20; copy++) {
        send("plain", "order-1", "billed");
        send("declared", "order-1", "shipped");
      }
      assertThat(done()).containsExactly("billed", "shipped");
    }

    @Test
    void idsThatADatabaseMightConfuseStayApart() {
      List<String> ids = List.of("case", "CASE", "case ", "cäse", "ca\0se", "sha256:", "' OR ''='");
      Stream.concat(ids.stream(), ids.stream()).forEach(id -> send("plain", id, "x"));
      assertThat(done()).hasSameSizeAs(ids);
    }

    @ParameterizedTest
    @ValueSource(strings = {"plain", "declared"})
    void aFailureRollsBackTheWorkAndTheId(String queue) {
      send(queue, "shaky", "fails once on " + queue);
      assertThat(done()).isEmpty();
      assertThat(waybill.scheduled(queue).get(0).lastError())
          .startsWith("java.io.IOException: a checked exception");
      waybill.advance(ofMinutes(1));
      assertThat(done()).containsExactly("fails once on " + queue);
    }

    @Test
    void aRepeatAfterARestartOfTheBrokerIsSkipped() {
      send("plain", "restarted", "before");
      waybill.restart();
      send("plain", "restarted", "repeat");
      send("plain", "fresh", "after");
      assertThat(done()).containsExactly("after", "before");
    }

    @Test
    void theListenersOwnBadSqlSpendsItsAttempts() {
      send("declared", "broken", "bad SQL");
      waybill.advance(ofMinutes(1));
      assertThat(waybill.parked("declared"))
          .extracting(StoredMessage::reason)
          .containsExactly("delivery_limit");
      assertThat(done()).isEmpty();
    }

    @Test
    void aMessageWithNoIdIsParked() {
      new RabbitTemplate(app.bean(ConnectionFactory.class)).convertAndSend("plain", "anonymous");
      eventually(() -> assertThat(waybill.parked("plain")).hasSize(1));
      assertThat(waybill.parked("plain").get(0).lastError()).contains("needs a message id");
      assertThat(done()).isEmpty();
    }

    @Test
    void whatAListenerAddsToTheOutboxIsSentOnce() {
      send("plain", "relayed", "forward");
      send("plain", "relayed", "forward");
      waybill.settle();
      assertThat(waybill.ready("forwarded")).hasSize(1);
    }

    @Test
    void anIdIsForgottenAfterItsInboxsKeep() throws InterruptedException {
      for (int round = 0; round < 2; round++) {
        send("brief", "again", "brief");
        send("plain", "again", "kept");
        waybill.settle();
        Thread.sleep(250);
      }
      assertThat(done()).containsExactly("brief", "brief", "kept");
    }

    @Test
    void keysOfTheCppInboxCountAndItsShardsAreRefused() throws IOException {
      var old = new TestDatabase(database.dialect);
      String dump =
          Files.readString(
              TestDatabase.CHECKOUT.resolve(
                  "tests/system/dumps/0.1.0/" + database.dialect + ".sql"));
      Stream.of(dump.split(";\n"))
          .filter(statement -> statement.contains("waybill_inbox"))
          .forEach(old.jdbc()::execute);
      old.jdbc().execute("CREATE TABLE done (name VARCHAR(99))");
      try (var broker = WaybillExtension.start()) {
        try (var upgraded = new Application(broker, old, Listeners.class, "keep=1d")) {
          // Or the dump's keys would expire.
          old.jdbc()
              .update(
                  "UPDATE waybill_inbox SET created_at = (SELECT MAX(t) FROM ("
                      + now()
                      + ") AS present)");
          List.of("seen", "seen, and hashed", "new")
              .forEach(id -> upgraded.bean(Publisher.class).send("", "old", id, id(id)));
          broker.settle();
        }
        assertThat(old.jdbc().queryForList("SELECT name FROM done", String.class))
            .containsExactly("new");

        old.jdbc().update("UPDATE waybill_inbox_layout SET layout = 'database 1 of 2, tables 4'");
        assertThatThrownBy(() -> new Application(broker, old, Listeners.class, "keep=1d"))
            .hasMessageContaining("database 1 of 2, tables 4");
      }
    }

    private String now() {
      return "SELECT " + app.bean(Database.class).dialect().ago(Duration.ZERO) + " AS t";
    }
  }
}
