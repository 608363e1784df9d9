package waybill.spring;

import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.transaction.NoTransactionException;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.interceptor.TransactionAspectSupport;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.util.function.SingletonSupplier;

/** Records a message's id and runs its listener, in one transaction. */
final class InboxTransaction implements MethodInterceptor {
  /** Carries any exception out of a {@link TransactionTemplate}, which then rolls back. */
  private static final class ListenerFailed extends RuntimeException {
    ListenerFailed(Throwable cause) {
      super(cause);
    }
  }

  private final Inboxes inboxes;
  private final Supplier<TransactionTemplate> transactions;

  InboxTransaction(Inboxes inboxes, ObjectProvider<PlatformTransactionManager> manager) {
    this.inboxes = inboxes;
    transactions = SingletonSupplier.of(() -> new TransactionTemplate(manager.getObject()));
  }

  @Override
  public Object invoke(MethodInvocation listener) throws Throwable {
    String id = Delivery.of(listener).messages().get(0).getMessageProperties().getMessageId();
    TransactionStatus listenersOwn = declaredTransaction();
    try {
      return transactions
          .get()
          .execute(
              status -> {
                if (listenersOwn != null && status.isNewTransaction()) {
                  throw new ParkNow(
                      "@Inbox needs the primary transaction manager, and the listener has another");
                }
                InboxKeys keys = inboxes.keysOf(listener);
                if (!keys.insert(id)) {
                  return null;
                }
                Object reply = run(listener);
                keys.requireCommittable();
                return reply;
              });
    } catch (ListenerFailed failed) {
      // Spring would commit after a checked exception, and the retry would count as a repeat.
      if (listenersOwn != null) {
        listenersOwn.setRollbackOnly();
      }
      throw failed.getCause();
    }
  }

  private static Object run(MethodInvocation listener) {
    Delivery.of(listener).inboxRuns().incrementAndGet();
    try {
      return listener.proceed();
    } catch (Throwable failure) {
      throw new ListenerFailed(failure);
    }
  }

  /** The one that {@code @Transactional} began, or null. */
  private static TransactionStatus declaredTransaction() {
    try {
      return TransactionSynchronizationManager.isActualTransactionActive()
          ? TransactionAspectSupport.currentTransactionStatus()
          : null;
    } catch (NoTransactionException e) {
      return null;
    }
  }
}
