package waybill.spring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.time.Duration.ofHours;
import static java.time.Duration.ofMinutes;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static waybill.spring.Application.header;

import com.rabbitmq.client.Channel;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessageBuilder;
import org.springframework.amqp.rabbit.connection.ConnectionFactory;
import waybill.junit.WaybillExtension;

/** Each builder's arguments have their effect on a real queue. */
class QueueArgumentsTest {
  @RegisterExtension static final WaybillExtension WAYBILL = WaybillExtension.start();

  private static Application app;
  private static Channel channel;

  private String queue;

  static class Beans {}

  @BeforeAll
  static void start() {
    app = new Application(WAYBILL, null, Beans.class);
    channel = app.bean(ConnectionFactory.class).createConnection().createChannel(false);
  }

  @AfterAll
  static void stop() {
    app.close();
  }

  private void fill(Map<String, Object> arguments, String... keys) {
    queue = app.queue(arguments);
    for (String key : keys) {
      app.bean(Publisher.class).send("", queue, key, header("key", key));
    }
  }

  /** Takes all that the queue will give, and acknowledges it. */
  private List<String> drain() throws IOException {
    List<String> bodies = new ArrayList<>();
    for (var got = channel.basicGet(queue, false);
        got != null;
        got = channel.basicGet(queue, false)) {
      bodies.add(new String(got.getBody(), UTF_8));
    }
    channel.basicAck(0, true);
    channel.queueDeclarePassive(queue);
    return bodies;
  }

  private void reject(boolean requeue) throws IOException {
    channel.basicReject(channel.basicGet(queue, false).getEnvelope().getDeliveryTag(), requeue);
    channel.queueDeclarePassive(queue);
  }

  private List<Long> waitsInHours(Retry retry, boolean requeue) throws IOException {
    fill(retry, "a");
    List<Long> waits = new ArrayList<>();
    for (reject(requeue); WAYBILL.parked(queue).isEmpty(); reject(requeue)) {
      Duration wait = Duration.between(WAYBILL.now(), WAYBILL.scheduled(queue).get(0).dueAt());
      waits.add(wait.plusMinutes(1).toHours());
      WAYBILL.advance(wait.plusSeconds(1));
    }
    return waits;
  }

  @Test
  void retryWaitsAndThenParks() throws IOException {
    assertThat(waitsInHours(Retry.after(ofHours(1), ofHours(5)).jitter(5), true))
        .containsExactly(1L, 5L);
    assertThat(waitsInHours(Retry.linear(ofHours(2), ofHours(5)).limit(3), true))
        .containsExactly(2L, 4L, 5L);
    assertThat(waitsInHours(Retry.exponential(ofHours(1), 3, ofHours(8)).limit(3), true))
        .containsExactly(1L, 3L, 8L);
    assertThat(waitsInHours(Retry.after(ofHours(1)).onReject(Retry.OnReject.RETRY), false))
        .containsExactly(1L);
  }

  @Test
  void groupsLimitEachKey() throws IOException {
    fill(Groups.byHeader("key"), "a", "a", "b");
    assertThat(drain()).containsExactly("a", "b");
    fill(Groups.byRoutingKey().concurrency(2), "a", "b", "c");
    assertThat(drain()).containsExactly("a", "b");
    fill(Groups.byHeader("key").concurrency(0).rate(1, ofHours(1)), "a", "a", "b");
    assertThat(drain()).containsExactly("a", "b");
  }

  @Test
  void groupsTakeTheirKeyFromAProperty() throws IOException {
    for (Groups groups : List.of(Groups.byAppId(), Groups.byType(), Groups.byCorrelationId())) {
      fill(groups);
      Message keyed =
          MessageBuilder.withBody(new byte[0])
              .setAppId("k")
              .setType("k")
              .setCorrelationId("k")
              .build();
      app.bean(Publisher.class).send("", queue, keyed);
      app.bean(Publisher.class).send("", queue, keyed);
      assertThat(drain()).hasSize(1);
    }
  }

  @Test
  void aKeyMayGoOnPastAParkedMessage() throws IOException {
    var arguments = new HashMap<>(Groups.byHeader("key").onPark(Groups.OnPark.CONTINUE));
    arguments.putAll(Retry.after(ofHours(1)));
    fill(arguments, "a", "a");
    reject(false);
    assertThat(drain()).containsExactly("a");
  }

  @Test
  void paceHoldsDeliveriesBack() throws IOException {
    fill(new Pace().rate(1, ofHours(1), 2), "a", "b", "c", "d");
    assertThat(drain()).containsExactly("a", "b");
    WAYBILL.advance(ofHours(1));
    assertThat(drain()).containsExactly("c");
    fill(new Pace().maxInFlight(1), "a", "b");
    assertThat(drain()).containsExactly("a");
    fill(new Pace().breaker(1, ofHours(1)), "a");
    reject(true);
    assertThat(drain()).isEmpty();
    WAYBILL.advance(ofHours(1));
    assertThat(drain()).containsExactly("a");
  }

  @Test
  void dedupeDropsARepeatWithinItsWindow() throws IOException {
    fill(Dedupe.within(ofHours(1)).byHeader("key"), "a", "b", "a");
    WAYBILL.advance(ofMinutes(61));
    app.bean(Publisher.class).send("", queue, "a", header("key", "a"));
    assertThat(drain()).containsExactly("a", "b", "a");
  }

  @Test
  void aBadValueIsRefusedByName() {
    assertThatThrownBy(Retry::after).hasMessageContaining("at least one wait");
    assertThatThrownBy(() -> Retry.linear(ofHours(2), ofHours(1))).hasMessageContaining("longest");
    assertThatThrownBy(() -> new Pace().rate(0, ofSeconds(1)))
        .hasMessageContaining("x-delivery-rate");
    assertThatThrownBy(() -> Groups.byType().concurrency(-1))
        .hasMessageContaining("x-group-concurrency");
    assertThatThrownBy(() -> Dedupe.within(Duration.ZERO)).hasMessageContaining("x-dedup-window");
  }
}
