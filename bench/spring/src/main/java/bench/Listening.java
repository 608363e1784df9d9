package bench;

import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.listener.RabbitListenerEndpointRegistry;
import org.springframework.context.ApplicationContext;
import org.springframework.util.Assert;

/** A listener that empties a full queue, in an application without the starter or with it. */
final class Listening {
  private static final String QUEUE = Sending.QUEUE;

  private volatile CountDownLatch left;

  static List<Bench.Side> sides() {
    ApplicationContext plain = Sending.start(false, Listening.class);
    ApplicationContext starter = Sending.start(true, Listening.class);
    return List.of(count -> time(plain, plain, count), count -> time(plain, starter, count));
  }

  @RabbitListener(id = QUEUE, queues = QUEUE, autoStartup = "false")
  void listen(Bench.Order order) {
    left.countDown();
  }

  private static long time(ApplicationContext sender, ApplicationContext context, int count)
      throws InterruptedException {
    Sending.fill(sender, count);
    var left = new CountDownLatch(count);
    context.getBean(Listening.class).left = left;
    var container =
        context.getBean(RabbitListenerEndpointRegistry.class).getListenerContainer(QUEUE);
    long start = System.nanoTime();
    container.start();
    Assert.state(left.await(5, TimeUnit.MINUTES), "messages are missing");
    long spent = System.nanoTime() - start;
    container.stop();
    return spent;
  }
}
