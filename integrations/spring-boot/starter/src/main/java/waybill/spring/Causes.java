package waybill.spring;

import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.springframework.amqp.AmqpRejectAndDontRequeueException;
import org.springframework.amqp.ImmediateRequeueAmqpException;

/** Looks through the exceptions in which Spring wraps a listener's own. */
final class Causes {
  // A chain of causes may be a loop.
  private static final int DEPTH_MAX = 32;

  private Causes() {}

  /** The exception and its causes, outermost first. */
  static List<Throwable> of(Throwable failure) {
    return Stream.iterate(failure, Objects::nonNull, Throwable::getCause).limit(DEPTH_MAX).toList();
  }

  /** The outermost exception that asks for a requeue or a reject, which is the one Spring obeys. */
  static Optional<Throwable> verdict(Throwable failure) {
    return of(failure).stream()
        .filter(
            cause ->
                cause instanceof ImmediateRequeueAmqpException
                    || cause instanceof AmqpRejectAndDontRequeueException)
        .findFirst();
  }
}
