package waybill.spring;

import com.rabbitmq.client.Connection;
import java.io.IOException;
import java.util.Deque;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.springframework.amqp.core.Message;
import org.springframework.scheduling.concurrent.CustomizableThreadFactory;
import org.springframework.util.ReflectionUtils;

/** Publishes on one connection, and keeps a deadline even if the broker stops reading it. */
final class ConfirmChannels {
  // A write to a socket has no time-out, so it is not done on the caller's thread.
  private static final ExecutorService WRITERS = writers();

  private final Connection connection;
  private final Deque<ConfirmChannel> idle = new ConcurrentLinkedDeque<>();
  private volatile CountDownLatch overdue = new CountDownLatch(0);

  ConfirmChannels(Connection connection) {
    this.connection = connection;
  }

  private static ExecutorService writers() {
    var threads = new CustomizableThreadFactory("waybill-publisher-");
    threads.setDaemon(true);
    return Executors.newCachedThreadPool(threads);
  }

  /** As {@link ConfirmChannel#publish}, until a deadline by {@link System#nanoTime}. */
  boolean publish(String exchange, String routingKey, Message message, long deadline)
      throws IOException, InterruptedException, TimeoutException {
    // Or each send would leave one more thread, and its message, stuck behind the first.
    if (!overdue.await(deadline - System.nanoTime(), TimeUnit.NANOSECONDS)) {
      throw new TimeoutException("The broker is still not reading");
    }
    var ended = new CountDownLatch(1);
    Future<Boolean> routed =
        WRITERS.submit(
            () -> {
              try {
                return publishHere(exchange, routingKey, message, deadline);
              } finally {
                ended.countDown();
              }
            });
    try {
      return routed.get(deadline - System.nanoTime(), TimeUnit.NANOSECONDS);
    } catch (TimeoutException e) {
      overdue = ended;
      throw e;
    } catch (ExecutionException e) {
      if (e.getCause() instanceof IOException failure) {
        throw failure;
      }
      if (e.getCause() instanceof TimeoutException late) {
        throw late;
      }
      ReflectionUtils.rethrowRuntimeException(e.getCause());
      throw new IllegalStateException(e);
    }
  }

  private boolean publishHere(String exchange, String routingKey, Message message, long deadline)
      throws IOException, InterruptedException, TimeoutException {
    ConfirmChannel channel = take();
    try {
      long leftMs = Math.max(1, TimeUnit.NANOSECONDS.toMillis(deadline - System.nanoTime()));
      boolean routed = channel.publish(exchange, routingKey, message, leftMs);
      idle.push(channel);
      return routed;
    } catch (IOException | InterruptedException | TimeoutException | RuntimeException e) {
      channel.abandon();
      throw e;
    }
  }

  private ConfirmChannel take() throws IOException {
    for (ConfirmChannel channel = idle.poll(); channel != null; channel = idle.poll()) {
      if (channel.isOpen()) {
        return channel;
      }
    }
    return new ConfirmChannel(connection);
  }
}
