package waybill.spring;

import com.rabbitmq.client.Channel;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.aopalliance.intercept.MethodInvocation;
import org.springframework.amqp.core.Message;
import org.springframework.util.Assert;

/**
 * What a container has handed to the listener on this thread.
 *
 * @param data a message, or a list of them for a batch listener
 * @param inboxRuns how often an inbox has let it through to the listener's method
 */
record Delivery(Channel channel, Object data, boolean manualAcks, AtomicInteger inboxRuns) {
  static final ThreadLocal<Delivery> CURRENT = new ThreadLocal<>();

  /** The delivery for which an annotated listener method was called. */
  static Delivery of(MethodInvocation listener) {
    Delivery delivery = CURRENT.get();
    Assert.state(
        delivery != null,
        () ->
            listener.getMethod()
                + " has no message: only a listener container may call it, and its factory must be"
                + " a bean");
    return delivery;
  }

  boolean isBatch() {
    return data instanceof List;
  }

  @SuppressWarnings("unchecked")
  List<Message> messages() {
    return isBatch() ? (List<Message>) data : List.of((Message) data);
  }
}
