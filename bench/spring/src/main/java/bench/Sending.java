package bench;

import java.util.List;
import java.util.stream.IntStream;
import org.springframework.amqp.core.AmqpAdmin;
import org.springframework.amqp.core.Queue;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.context.ApplicationContext;
import org.springframework.util.Assert;
import waybill.spring.WaybillAutoConfiguration;

/** A template that fills a queue, in an application without the starter or with it. */
final class Sending {
  static final String QUEUE = "orders";

  private Sending() {}

  static List<Bench.Side> sides() {
    ApplicationContext plain = start(false);
    ApplicationContext starter = start(true);
    return List.of(count -> time(plain, count), count -> time(starter, count));
  }

  static ApplicationContext start(boolean withStarter, Class<?>... beans) {
    String exclude =
        "spring.autoconfigure.exclude=org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration"
            + (withStarter ? "" : "," + WaybillAutoConfiguration.class.getName());
    ApplicationContext context =
        Bench.application()
            .sources(beans)
            .properties(exclude, "spring.rabbitmq.publisher-confirm-type=simple")
            .run();
    context.getBean(AmqpAdmin.class).declareQueue(new Queue(QUEUE));
    return context;
  }

  static void fill(ApplicationContext context, int count) {
    context
        .getBean(RabbitTemplate.class)
        .invoke(
            channel -> {
              IntStream.range(0, count)
                  .forEach(id -> channel.convertAndSend(QUEUE, new Bench.Order(id)));
              channel.waitForConfirmsOrDie(60_000);
              return null;
            });
  }

  private static long time(ApplicationContext context, int count) {
    long start = System.nanoTime();
    fill(context, count);
    long spent = System.nanoTime() - start;
    Assert.state(
        context.getBean(AmqpAdmin.class).purgeQueue(QUEUE) == count, "messages are missing");
    return spent;
  }
}
