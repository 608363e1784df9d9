package waybill.spring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.time.Duration.ofHours;
import static java.time.Duration.ofMinutes;
import static org.assertj.core.api.Assertions.assertThat;
import static waybill.spring.Application.id;
import static waybill.spring.Application.queues;

import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.amqp.core.Declarables;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.config.DirectRabbitListenerContainerFactory;
import org.springframework.amqp.rabbit.config.SimpleRabbitListenerContainerFactory;
import org.springframework.amqp.rabbit.connection.ConnectionFactory;
import org.springframework.amqp.rabbit.listener.SimpleMessageListenerContainer;
import org.springframework.context.annotation.Bean;
import waybill.junit.StoredMessage;
import waybill.junit.WaybillExtension;

/** A listener's exception reaches the broker, from every kind of container. */
class FailureNoteTest {
  @RegisterExtension static final WaybillExtension WAYBILL = WaybillExtension.start();

  private static Application app;

  static class Beans {
    @Bean
    static Declarables queues() {
      return new Declarables(
          Stream.of("simple", "direct", "transacted", "batch", "own", "customized")
              .map(
                  name ->
                      QueueBuilder.durable(name)
                          .quorum()
                          .withArguments(Retry.after(ofMinutes(1)))
                          .build())
              .toList());
    }

    @Bean
    static DirectRabbitListenerContainerFactory direct(ConnectionFactory connections) {
      var factory = new DirectRabbitListenerContainerFactory();
      factory.setConnectionFactory(connections);
      return factory;
    }

    @Bean
    static SimpleRabbitListenerContainerFactory transacted(ConnectionFactory connections) {
      var factory = new SimpleRabbitListenerContainerFactory();
      factory.setConnectionFactory(connections);
      factory.setChannelTransacted(true);
      return factory;
    }

    @Bean
    static SimpleRabbitListenerContainerFactory customized(ConnectionFactory connections) {
      var factory = new SimpleRabbitListenerContainerFactory();
      factory.setConnectionFactory(connections);
      MethodInterceptor own = MethodInvocation::proceed;
      factory.setContainerCustomizer(container -> container.setAdviceChain(own));
      return factory;
    }

    @Bean
    static SimpleRabbitListenerContainerFactory batch(ConnectionFactory connections) {
      var factory = new SimpleRabbitListenerContainerFactory();
      factory.setConnectionFactory(connections);
      factory.setConsumerBatchEnabled(true);
      factory.setBatchListener(true);
      return factory;
    }

    @Bean
    SimpleMessageListenerContainer own(ConnectionFactory connections) {
      var container = new SimpleMessageListenerContainer(connections);
      container.setQueueNames("own");
      container.setMessageListener(message -> fail(new String(message.getBody(), UTF_8)));
      return container;
    }

    @RabbitListener(queues = "batch", containerFactory = "batch")
    void failBatch(List<String> orders) {
      fail(orders.get(0));
    }

    @RabbitListener(queues = "simple")
    @RabbitListener(queues = "direct", containerFactory = "direct")
    @RabbitListener(queues = "transacted", containerFactory = "transacted")
    @RabbitListener(queues = "customized", containerFactory = "customized")
    void fail(String how) {
      throw switch (how) {
        case "later" -> new RetryAfter(ofHours(3), "busy");
        case "never" -> new IllegalStateException("wrapped", new ParkNow("no such account"));
        default ->
            new IllegalStateException(
                "declined: naïve 卡", new IOException("x".repeat(20_000), new Error("root")));
      };
    }
  }

  @BeforeAll
  static void start() {
    // With this setting only RetryAfter still requeues on the default factory.
    app =
        new Application(
            WAYBILL,
            null,
            Beans.class,
            "spring.rabbitmq.listener.simple.default-requeue-rejected=false");
  }

  @AfterAll
  static void stop() {
    app.close();
  }

  private static List<StoredMessage> parked(String queue, String id) {
    return WAYBILL.parked(queue).stream()
        .filter(message -> message.messageId().equals(id))
        .toList();
  }

  @ParameterizedTest
  @ValueSource(strings = {"simple", "direct", "transacted", "batch", "own", "customized"})
  void theExceptionAndItsRootCauseAreOnTheParkedMessage(String queue) {
    String id = app.bean(Publisher.class).send("", queue, "always");
    WAYBILL.advance(ofMinutes(1));
    assertThat(parked(queue, id))
        .singleElement()
        .extracting(StoredMessage::lastError)
        .asString()
        .startsWith("java.lang.IllegalStateException: declined: naïve 卡\n\tat waybill.spring.")
        .contains("Caused by: java.lang.Error: root");
  }

  @ParameterizedTest
  @ValueSource(strings = {"simple", "direct", "transacted", "batch", "own", "customized"})
  void retryAfterSetsTheWaitAndSpendsAnAttempt(String queue) {
    String id = app.bean(Publisher.class).send("", queue, "later");
    WAYBILL.advance(ofMinutes(179));
    assertThat(parked(queue, id)).isEmpty();
    WAYBILL.advance(ofMinutes(1));
    assertThat(parked(queue, id))
        .extracting(StoredMessage::reason)
        .containsExactly("delivery_limit");
  }

  @ParameterizedTest
  @ValueSource(strings = {"simple", "direct", "transacted", "batch", "own", "customized"})
  void parkNowParksAtOnceEvenWhenWrapped(String queue) {
    String id = app.bean(Publisher.class).send("", queue, "never");
    WAYBILL.settle();
    assertThat(parked(queue, id))
        .singleElement()
        .extracting(StoredMessage::lastError)
        .asString()
        .contains("ParkNow: no such account");
  }
}
