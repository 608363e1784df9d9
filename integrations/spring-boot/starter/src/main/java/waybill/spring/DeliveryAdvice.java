package waybill.spring;

import com.rabbitmq.client.Channel;
import java.io.IOException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;

/** Runs around all that a container does with a delivery, and reports a failure to the broker. */
final class DeliveryAdvice implements MethodInterceptor {
  private static final Log LOG = LogFactory.getLog(DeliveryAdvice.class);

  private final BooleanSupplier manualAcks;

  DeliveryAdvice(BooleanSupplier manualAcks) {
    this.manualAcks = manualAcks;
  }

  @Override
  public Object invoke(MethodInvocation invocation) throws Throwable {
    Object[] arguments = invocation.getArguments();
    var delivery =
        new Delivery(
            (Channel) arguments[0], arguments[1], manualAcks.getAsBoolean(), new AtomicInteger());
    Delivery.CURRENT.set(delivery);
    try {
      return invocation.proceed();
    } catch (Throwable failure) {
      report(delivery, failure);
      // With manual acks, Spring AMQP 3 rejects only for an exception that is not wrapped.
      if (delivery.manualAcks() && Causes.verdict(failure).orElse(null) instanceof ParkNow park) {
        throw park;
      }
      throw failure;
    } finally {
      Delivery.CURRENT.set(null);
    }
  }

  private static void report(Delivery delivery, Throwable failure) {
    Channel channel = delivery.channel();
    try {
      if (channel.isOpen() && Capabilities.isWaybill(channel.getConnection())) {
        new FailureNote(failure).send(channel, delivery.messages());
      }
    } catch (IOException | RuntimeException e) {
      LOG.warn("Could not tell the broker why a listener failed", e);
    }
  }
}
