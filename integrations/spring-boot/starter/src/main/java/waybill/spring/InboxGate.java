package waybill.spring;

import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.amqp.core.MessageProperties;
import org.springframework.amqp.support.AmqpHeaders;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.StringUtils;

/** Lets a message through to its inbox's transaction, and holds it while the database is out. */
final class InboxGate implements MethodInterceptor {
  private static final Log LOG = LogFactory.getLog(InboxGate.class);
  private static final long FIRST_PAUSE_MS = 20;
  private static final long LONGEST_PAUSE_MS = 1000;
  // In an outage the method is not reached. One that is, and keeps failing, repeats its effects.
  private static final int RUNS_MAX = 5;

  private final Inboxes inboxes;

  InboxGate(Inboxes inboxes) {
    this.inboxes = inboxes;
  }

  @Override
  public Object invoke(MethodInvocation listener) throws Throwable {
    Delivery delivery = Delivery.of(listener);
    parkIfUnfit(delivery);
    InboxKeys keys = inboxes.keysOf(listener);
    // A transaction that the container began cannot be tried again from inside.
    boolean mayWait = !TransactionSynchronizationManager.isActualTransactionActive();
    for (long pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
      try {
        keys.prepare();
        keys.expire();
        return ((ProxyMethodInvocation) listener).invocableClone().proceed();
      } catch (Exception failure) {
        if (!mayWait
            || delivery.inboxRuns().get() >= RUNS_MAX
            || !delivery.channel().isOpen()
            || !Outages.explain(failure)) {
          throw failure;
        }
        if (pauseMs == FIRST_PAUSE_MS) {
          LOG.warn("A message waits for the inbox's database: " + failure);
        }
        Thread.sleep(pauseMs);
      }
    }
  }

  private static void parkIfUnfit(Delivery delivery) {
    if (delivery.isBatch()) {
      throw new ParkNow("@Inbox takes one message at a time, and this listener takes batches");
    }
    // The listener's ack would come before the commit, and nobody would answer a repeat.
    if (delivery.manualAcks()) {
      throw new ParkNow("@Inbox needs the container's acks, and this listener's are MANUAL");
    }
    MessageProperties properties = delivery.messages().get(0).getMessageProperties();
    if (!StringUtils.hasLength(properties.getMessageId())) {
      throw new ParkNow("@Inbox needs a message id, and this message has none");
    }
    if (properties.getHeader(AmqpHeaders.BATCH_SIZE) instanceof Integer parts && parts > 1) {
      throw new ParkNow("@Inbox needs an id for each message, and the parts of a batch share one");
    }
  }
}
