package waybill.spring;

import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.amqp.AmqpException;
import org.springframework.amqp.AmqpRejectAndDontRequeueException;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessageBuilder;
import org.springframework.amqp.core.MessageProperties;
import org.springframework.util.StringUtils;

/** Sends the receipts of a {@link Receipts} listener. */
final class ReceiptInterceptor implements MethodInterceptor {
  private static final Log LOG = LogFactory.getLog(ReceiptInterceptor.class);

  private final Supplier<Publisher> publisher;

  ReceiptInterceptor(Supplier<Publisher> publisher) {
    this.publisher = publisher;
  }

  @Override
  public Object invoke(MethodInvocation listener) throws Throwable {
    Delivery delivery = Delivery.of(listener);
    try {
      Object reply = listener.proceed();
      delivery.messages().forEach(message -> send(message.getMessageProperties(), "done"));
      return reply;
    } catch (Exception failure) {
      if (Causes.verdict(failure).orElse(null) instanceof AmqpRejectAndDontRequeueException) {
        delivery.messages().forEach(message -> send(message.getMessageProperties(), "failed"));
      }
      throw failure;
    }
  }

  private void send(MessageProperties handled, String outcome) {
    Object queue = handled.getHeader(Headers.RECEIPT_TO);
    if (queue == null || !StringUtils.hasLength(handled.getMessageId())) {
      return;
    }
    Message receipt =
        MessageBuilder.withBody(new byte[0])
            .setMessageId(handled.getMessageId())
            .setHeader(Headers.OUTCOME, outcome)
            .build();
    try {
      publisher.get().send("", queue.toString(), receipt);
    } catch (AmqpException | IllegalArgumentException e) {
      // A receipt that does not arrive leads to a resend, and that to another receipt.
      LOG.warn("Could not send a receipt", e);
    }
  }
}
