package waybill.spring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.time.Duration.ofDays;
import static java.time.Duration.ofHours;
import static java.time.Duration.ofMinutes;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static waybill.spring.Application.eventually;
import static waybill.spring.Application.header;
import static waybill.spring.Application.id;

import java.net.URI;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.amqp.AmqpTimeoutException;
import org.springframework.amqp.core.AmqpAdmin;
import org.springframework.amqp.core.BindingBuilder;
import org.springframework.amqp.core.DirectExchange;
import org.springframework.amqp.core.Exchange;
import org.springframework.amqp.core.ExchangeBuilder;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessageBuilder;
import org.springframework.amqp.core.MessagePostProcessor;
import org.springframework.amqp.core.MessageProperties;
import org.springframework.amqp.core.Queue;
import org.springframework.amqp.rabbit.connection.CachingConnectionFactory;
import org.springframework.amqp.rabbit.connection.ConnectionFactory;
import org.springframework.amqp.rabbit.connection.CorrelationData;
import org.springframework.amqp.rabbit.connection.SimpleResourceHolder;
import org.springframework.amqp.rabbit.connection.SimpleRoutingConnectionFactory;
import org.springframework.amqp.rabbit.core.RabbitAdmin;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.context.annotation.Bean;
import waybill.junit.StoredMessage;
import waybill.junit.WaybillExtension;

/** The publisher, schedules, and what the starter adds to the application's own template. */
@SuppressWarnings("removal") // As in TimeHeaders.
class SendingTest {
  private static final Instant MONDAY = Instant.parse("2030-01-07T00:00:00Z");

  @RegisterExtension static final WaybillExtension WAYBILL = WaybillExtension.start().clock(MONDAY);

  private static Application app;
  private static Publisher publisher;
  private static RabbitTemplate template;

  private final String queue = app.queue();

  static class Beans {
    @Bean
    Exchange later() {
      return ExchangeBuilder.directExchange("later").delayed().build();
    }
  }

  @BeforeAll
  static void start() {
    app =
        new Application(
            WAYBILL, null, Beans.class, "spring.rabbitmq.publisher-confirm-type=correlated");
    publisher = app.bean(Publisher.class);
    template = app.bean(RabbitTemplate.class);
  }

  @AfterAll
  static void stop() {
    app.close();
  }

  private List<String> ready() {
    return WAYBILL.ready(queue).stream().map(StoredMessage::payload).toList();
  }

  private void sendConfirmed(String exchange, Object payload, MessagePostProcessor option) {
    var sent = new CorrelationData();
    template.convertAndSend(exchange, queue, payload, option, sent);
    sent.getFuture().join();
  }

  private void assertComesAfterHalfAnHour(String payload) {
    WAYBILL.advance(ofMinutes(29));
    assertThat(ready()).isEmpty();
    WAYBILL.advance(ofMinutes(1));
    assertThat(ready()).containsExactly(payload);
  }

  private void bind(String exchange) {
    app.bean(AmqpAdmin.class)
        .declareBinding(
            BindingBuilder.bind(new Queue(queue)).to(new DirectExchange(exchange)).with(queue));
  }

  private static MessagePostProcessor delayLong(Duration delay) {
    return message -> {
      message.getMessageProperties().setDelayLong(delay.toMillis());
      return message;
    };
  }

  @Test
  void aKeyReplacesAndCancels() {
    publisher.send("", queue, "old", Schedule.after(ofMinutes(1)).key("a"));
    publisher.send("", queue, "new", Schedule.at(WAYBILL.now().plus(ofMinutes(30))).key("a"));
    publisher.send("", queue, "paid", Schedule.after(ofMinutes(1)).key("b"));
    assertThat(publisher.cancel("", queue, "b")).isTrue();
    assertThat(publisher.cancel("", queue, "b")).isFalse();
    assertComesAfterHalfAnHour("new");
  }

  @Test
  void aScheduleAndItsCancelPassThroughADelayedExchange() {
    bind("later");
    publisher.send("later", queue, "kept", Schedule.after(ofMinutes(30)));
    publisher.send("later", queue, "paid", Schedule.after(ofMinutes(1)).key("b"));
    assertThat(publisher.cancel("later", queue, "b")).isTrue();
    assertComesAfterHalfAnHour("kept");
  }

  @Test
  void cronRunsInItsZoneOnceHoweverOftenItIsSent() {
    var workdays = Schedule.cron("report", "0 0 9 * * MON-FRI", ZoneId.of("Asia/Tokyo"));
    publisher.send("", queue, "go", workdays);
    publisher.send("", queue, "go", workdays);
    assertThat(WAYBILL.scheduled(queue).get(0).dueAt().atZone(ZoneOffset.UTC).getHour()).isZero();
    WAYBILL.advance(ofDays(7));
    assertThat(ready()).hasSize(5);
    assertThat(publisher.cancel("", queue, "report")).isTrue();
  }

  @Test
  void aRefusalIsThrownWithItsReasonAndTheNextSendWorks() {
    String full = app.queue(Map.of("x-max-length", 0, "x-overflow", "reject-publish"));
    assertThatThrownBy(() -> publisher.send("missing", queue, "x"))
        .hasMessageContaining("no exchange 'missing'");
    assertThatThrownBy(() -> publisher.send("", "nowhere", "x"))
        .hasMessageContaining("No queue is bound");
    assertThatThrownBy(() -> publisher.send("", full, "x")).hasMessageContaining("refused");
    assertThatThrownBy(
            () -> publisher.send("", queue, "x", Schedule.cron("k", "0 0 L * *", ZoneOffset.UTC)))
        .hasMessageContaining("x-schedule-cron");
    String id = publisher.send("", queue, "fine");
    assertThat(WAYBILL.ready(queue)).extracting(StoredMessage::messageId).containsExactly(id);
  }

  @Test
  void eachSendIsStoredOnceThroughKillsOfTheBroker() {
    var sent = new AtomicInteger();
    var done = new AtomicBoolean();
    var sending =
        CompletableFuture.runAsync(
            () -> {
              while (!done.get()) {
                publisher.send("", queue, String.valueOf(sent.getAndIncrement()));
              }
            });
    for (int kill = 0; kill < 5; kill++) {
      int goal = sent.get() + 20;
      eventually(() -> assertThat(sent).hasValueGreaterThan(goal));
      WAYBILL.restart();
    }
    done.set(true);
    sending.join();
    assertThat(ready())
        .isEqualTo(IntStream.range(0, sent.get()).mapToObj(String::valueOf).toList());
  }

  @Test
  void thePublisherGivesUpWhenTheBrokerStaysAway() {
    var gone = WaybillExtension.start();
    try (var other =
        new Application(gone, null, Beans.class, "waybill.publisher.confirm-timeout=200ms")) {
      gone.close();
      assertThatThrownBy(() -> other.bean(Publisher.class).send("", "any", "x"))
          .isInstanceOf(AmqpTimeoutException.class)
          .hasMessageContaining("200 ms");
    }
  }

  private static Publisher publisherOn(ConnectionFactory connections, Duration timeout) {
    return new Publisher(connections, app.bean(MessageFactory.class), timeout);
  }

  @Test
  void thePublisherKeepsItsTimeoutWhenTheBrokerStopsReading() throws Exception {
    Set<ProcessHandle> others = ProcessHandle.current().children().collect(Collectors.toSet());
    try (var frozen = WaybillExtension.start()) {
      var connections = new CachingConnectionFactory(URI.create(frozen.amqpUrl()));
      Publisher impatient = publisherOn(connections, Duration.ofMillis(200));
      connections.getPublisherConnectionFactory().createConnection();
      ProcessHandle broker =
          ProcessHandle.current()
              .children()
              .filter(child -> !others.contains(child))
              .findAny()
              .orElseThrow();
      assertThat(new ProcessBuilder("sh", "-c", "kill -STOP " + broker.pid()).start().waitFor())
          .isZero();
      for (int send = 0; send < 2; send++) {
        assertThat(CompletableFuture.runAsync(() -> impatient.send("", "any", "x")))
            .failsWithin(Duration.ofSeconds(10))
            .withThrowableOfType(ExecutionException.class)
            .withCauseInstanceOf(AmqpTimeoutException.class);
      }
    }
  }

  @Test
  void thePublisherFollowsARoutingConnectionFactory() {
    try (var second = WaybillExtension.start()) {
      var tenant = new CachingConnectionFactory(URI.create(second.amqpUrl()));
      tenant.setPublisherConfirmType(CachingConnectionFactory.ConfirmType.CORRELATED);
      new RabbitAdmin(tenant).declareQueue(new Queue(queue));
      var routing = new SimpleRoutingConnectionFactory();
      routing.setDefaultTargetConnectionFactory(app.bean(ConnectionFactory.class));
      routing.setTargetConnectionFactories(Map.of("tenant", tenant));
      Publisher routed = publisherOn(routing, ofMinutes(1));
      routed.send("", queue, "ours");
      SimpleResourceHolder.bind(routing, "tenant");
      routed.send("", queue, "theirs");
      SimpleResourceHolder.unbind(routing);
      tenant.destroy();
      assertThat(ready()).containsExactly("ours");
      assertThat(second.ready(queue)).extracting(StoredMessage::payload).containsExactly("theirs");
    }
  }

  @Test
  void setDelayLongDelaysOnAnOrdinaryQueueAlsoWhenRepublished() {
    sendConfirmed("", "unpaid", delayLong(ofMinutes(30)));
    assertComesAfterHalfAnHour("unpaid");
    sendConfirmed("", app.take(queue), delayLong(ofMinutes(30)));
    assertComesAfterHalfAnHour("unpaid");
  }

  @Test
  void aDelayedExchangeStillHoldsItsMessageAndForwardingDoesNotDelayAgain() {
    sendConfirmed("later", "unpaid", delayLong(ofMinutes(30)));
    bind("later");
    assertComesAfterHalfAnHour("unpaid");
    sendConfirmed("", app.take(queue), message -> message);
    assertThat(ready()).containsExactly("unpaid");
  }

  @Test
  void javasTimesKeepTheirMilliseconds() {
    Instant due = WAYBILL.now().plus(ofHours(1)).truncatedTo(ChronoUnit.SECONDS).plusMillis(987);
    var forms =
        List.of(
            due,
            due.minusNanos(1),
            Date.from(due),
            due.atOffset(ZoneOffset.ofHours(8)),
            due.atZone(ZoneId.of("Europe/Berlin")),
            due.toEpochMilli());
    forms.forEach(time -> sendConfirmed("", "x", header("x-opt-delivery-time", time)));
    assertThat(WAYBILL.scheduled(queue))
        .extracting(StoredMessage::dueAt)
        .hasSameSizeAs(forms)
        .containsOnly(due);
  }

  @Test
  void aDurationIsADelay() {
    sendConfirmed("", "unpaid", header("x-opt-delivery-delay", ofMinutes(30)));
    assertComesAfterHalfAnHour("unpaid");
  }

  @Test
  void aBadTimeFailsTheSendItself() {
    assertThatThrownBy(
            () -> sendConfirmed("", "x", header("x-opt-delivery-time", LocalDateTime.now())))
        .hasStackTraceContaining("x-opt-delivery-time must be an Instant");
    assertThatThrownBy(() -> sendConfirmed("", "x", header("x-delay", ofDays(4000))))
        .hasStackTraceContaining("3652 days");
    assertThatThrownBy(() -> Schedule.cron("k", "@daily", ZoneOffset.ofHours(8)))
        .hasMessageContaining("offset +08:00");
    assertThatThrownBy(() -> Schedule.after(ofDays(4000))).hasMessageContaining("3652 days");
    assertThatThrownBy(() -> Schedule.after(ofDays(1)).key(""))
        .hasMessageContaining("key is empty");
  }

  @Test
  void oneMessageObjectSentTwiceIsTwoMessagesAndIsLeftAsItWas() {
    Message message =
        MessageBuilder.withBody("tick".getBytes(UTF_8)).setHeader("a", 1).setReplyTo("me").build();
    var reused = new CorrelationData();
    template.send("", queue, message, reused);
    reused.getFuture().join();
    template.send("", queue, message, reused);
    MessageProperties first = app.take(queue).getMessageProperties();
    assertThat(first.getMessageId())
        .isNotEmpty()
        .isNotEqualTo(app.take(queue).getMessageProperties().getMessageId());
    assertThat(first.getHeaders()).containsEntry("a", 1);
    assertThat(first.getReplyTo()).isEqualTo("me");
    assertThat(message.getMessageProperties().getMessageId()).isNull();
  }

  @Test
  void aResendAfterANackReachesOnlyTheQueueThatMissedIt() {
    String full = app.queue(Map.of("x-max-length", 1, "x-overflow", "reject-publish"));
    publisher.send("", full, "in the way");
    MessagePostProcessor toBoth = header("CC", List.of(full));
    var sent = new CorrelationData();
    template.convertAndSend("", queue, "order", toBoth, sent);
    sent.getFuture().join();
    template.receive(full);
    template.convertAndSend("", queue, "order", toBoth, sent);
    String id = app.take(full).getMessageProperties().getMessageId();
    assertThat(WAYBILL.ready(queue)).extracting(StoredMessage::messageId).containsExactly(id);
  }

  @Test
  void theTemplatesUserIdExpressionStillApplies() {
    template.setUserIdExpressionString("'guest'");
    template.convertAndSend(queue, "x");
    template.setUserIdExpression(null);
    assertThat(app.take(queue).getMessageProperties().getReceivedUserId()).isEqualTo("guest");
  }

  @Test
  void anAttachedExtensionMovesTheSameClock() {
    var attached = WaybillExtension.attach(WAYBILL::amqpUrl, WAYBILL::httpUrl);
    publisher.send("", queue, "due", Schedule.after(ofDays(1)));
    attached.advance(ofDays(1));
    attached.close();
    assertThat(ready()).containsExactly("due");
    assertThatThrownBy(attached::restart).hasMessageContaining("needs a broker from start()");
  }
}
