package waybill.spring;

import java.time.Duration;
import org.springframework.amqp.ImmediateRequeueAmqpException;

/** Thrown by a listener to have its message again after a wait. It spends an attempt. */
public class RetryAfter extends ImmediateRequeueAmqpException {
  private final long waitMs;

  public RetryAfter(Duration wait, String reason) {
    this(wait, reason, null);
  }

  public RetryAfter(Duration wait, String reason, Throwable cause) {
    super(reason, cause);
    waitMs = Millis.delay("The wait", wait);
  }

  long waitMs() {
    return waitMs;
  }
}
