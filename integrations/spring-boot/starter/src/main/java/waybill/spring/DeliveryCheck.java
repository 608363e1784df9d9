package waybill.spring;

import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessageBuilder;
import org.springframework.amqp.core.MessageProperties;
import org.springframework.amqp.core.Queue;
import org.springframework.amqp.rabbit.connection.ConnectionFactory;
import org.springframework.amqp.rabbit.core.RabbitAdmin;
import org.springframework.amqp.rabbit.listener.SimpleMessageListenerContainer;
import org.springframework.context.SmartLifecycle;
import org.springframework.util.Assert;

/**
 * The sender's end of the delivery check: it sends messages with a check, and sends them again when
 * {@code waybill checker} has seen no {@link Receipts receipt}. Declare it as a bean.
 */
public class DeliveryCheck implements SmartLifecycle {
  private static final String CHECKS = "waybill.checks";
  private static final String RECEIPTS = "waybill.receipts";
  private static final Log LOG = LogFactory.getLog(DeliveryCheck.class);

  /** An object, or a {@link Message}, and where it goes. */
  public record Outgoing(String exchange, String routingKey, Object payload) {}

  private final Publisher publisher;
  private final String resendQueue;
  private final Duration interval;
  private final Function<String, Optional<Outgoing>> lookup;
  private final RabbitAdmin admin;
  private final SimpleMessageListenerContainer requests;

  /**
   * Makes a sender.
   *
   * @param resendQueue where the checker's requests arrive; all instances should share it
   * @param interval how long a message may go without a receipt
   * @param lookup builds the message with this id again, or is empty if there is none
   */
  public DeliveryCheck(
      ConnectionFactory connections,
      Publisher publisher,
      String resendQueue,
      Duration interval,
      Function<String, Optional<Outgoing>> lookup) {
    Assert.hasLength(resendQueue, "The resend queue needs a name");
    Millis.positive("The interval", interval);
    this.publisher = publisher;
    this.resendQueue = resendQueue;
    this.interval = interval;
    this.lookup = lookup;
    admin = new RabbitAdmin(connections);
    requests = new SimpleMessageListenerContainer(connections);
    requests.setQueueNames(resendQueue);
    requests.setMissingQueuesFatal(false);
    requests.setMessageListener(this::resend);
    connections.addConnectionListener(connection -> declareQueues());
  }

  /** Sends the check and then the message, and throws as {@link Publisher#send} does. */
  public void send(String messageId, Outgoing message) {
    Assert.hasLength(messageId, "A checked message needs an id");
    Assert.isTrue(
        !(message.payload() instanceof Message given
            && given.getMessageProperties().getHeaders().containsKey(Headers.CRON)),
        "A recurring message cannot be checked: each run has its own id");
    Message check =
        MessageBuilder.withBody(new byte[0])
            .setMessageId(messageId)
            .setReplyTo(resendQueue)
            .setHeader(Headers.CHECK_EVERY, Millis.positive("The interval", interval))
            .build();
    publisher.send("", CHECKS, check, Schedule.after(interval));
    publish(messageId, message, false);
  }

  private void resend(Message request) {
    String id = request.getMessageProperties().getMessageId();
    try {
      lookup.apply(id).ifPresent(message -> publish(id, message, true));
    } catch (RuntimeException e) {
      // A requeue would loop at full speed, and the next check asks again.
      LOG.warn("Could not send a message again", e);
    }
  }

  private void publish(String id, Outgoing outgoing, boolean isResend) {
    publisher.send(
        outgoing.exchange(),
        outgoing.routingKey(),
        outgoing.payload(),
        message -> {
          MessageProperties properties = message.getMessageProperties();
          properties.setMessageId(id);
          properties.setHeader(Headers.RECEIPT_TO, RECEIPTS);
          if (isResend) {
            // Dedupe would take it for a repeat of the message that was lost.
            properties.setHeader(Headers.DEDUPE_KEY, MessageFactory.newId());
            properties.getHeaders().remove(Headers.PUBLISH_ID);
          }
          return message;
        });
  }

  /** The checker's too, so that nothing is lost before it first runs. */
  private void declareQueues() {
    for (String name : List.of(CHECKS, RECEIPTS, resendQueue)) {
      if (admin.getQueueInfo(name) == null) {
        admin.declareQueue(new Queue(name));
      }
    }
  }

  @Override
  public void start() {
    requests.start();
  }

  @Override
  public void stop() {
    requests.stop();
  }

  @Override
  public boolean isRunning() {
    return requests.isRunning();
  }
}
