package waybill.spring;

import org.springframework.amqp.AmqpRejectAndDontRequeueException;

/** Thrown by a listener to have its message parked at once, as no retry would help. */
public class ParkNow extends AmqpRejectAndDontRequeueException {
  public ParkNow(String reason) {
    this(reason, null);
  }

  public ParkNow(String reason, Throwable cause) {
    super(reason, true, cause);
  }
}
