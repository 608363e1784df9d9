package waybill.spring;

import static java.time.Duration.ofMillis;
import static java.time.Duration.ofSeconds;
import static org.awaitility.Awaitility.await;

import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.springframework.amqp.core.AmqpAdmin;
import org.springframework.amqp.core.Declarables;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessagePostProcessor;
import org.springframework.amqp.core.Queue;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import waybill.junit.WaybillExtension;

/** A running Spring Boot application with the starter, for tests. */
final class Application implements AutoCloseable {
  @EnableAutoConfiguration
  static class Base {}

  private final ConfigurableApplicationContext context;

  Application(WaybillExtension waybill, TestDatabase database, Class<?> beans, String... settings) {
    var builder = new SpringApplicationBuilder(Base.class, beans).properties(settings);
    builder.properties("spring.rabbitmq.addresses=" + waybill.amqpUrl());
    if (database != null) {
      builder.properties(database.setting());
    } else {
      // One name for Boot 4, and one for 3.5.
      builder.properties(
          "spring.autoconfigure.exclude=org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration,"
              + "org.springframework.boot.autoconfigure.jdbc.DataSourceAutoConfiguration");
    }
    context = builder.run();
  }

  static void eventually(org.awaitility.core.ThrowingRunnable assertion) {
    await().pollInterval(ofMillis(10)).atMost(ofSeconds(30)).untilAsserted(assertion);
  }

  static Declarables queues(String... names) {
    return new Declarables(Stream.of(names).map(Queue::new).toList());
  }

  static MessagePostProcessor header(String name, Object value) {
    return message -> {
      message.getMessageProperties().setHeader(name, value);
      return message;
    };
  }

  static MessagePostProcessor id(String id) {
    return message -> {
      message.getMessageProperties().setMessageId(id);
      return message;
    };
  }

  <T> T bean(Class<T> type) {
    return context.getBean(type);
  }

  /** Declares a queue with a fresh name. */
  String queue(Map<String, Object> arguments) {
    return bean(AmqpAdmin.class)
        .declareQueue(QueueBuilder.durable().withArguments(arguments).build());
  }

  String queue() {
    return queue(Map.of());
  }

  Message take(String queue) {
    return Objects.requireNonNull(
        bean(RabbitTemplate.class).receive(queue, 30_000), "no message came");
  }

  @Override
  public void close() {
    context.close();
  }
}
