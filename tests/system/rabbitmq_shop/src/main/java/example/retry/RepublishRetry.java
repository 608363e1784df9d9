package example.retry;

import com.rabbitmq.client.Channel;
import example.Journal;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.springframework.amqp.core.Declarables;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessageBuilder;
import org.springframework.amqp.core.MessageDeliveryMode;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.connection.CorrelationData;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.context.annotation.Bean;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.messaging.handler.annotation.Payload;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/**
 * Retries a payment after growing waits. The listener counts the tries in a header, republishes
 * with an expiration to a queue that dead-letters back, and acks by hand.
 */
@RestController
class RepublishRetry {
  private static final List<String> WAITS_MS = List.of("300", "600");

  private final RabbitTemplate rabbit;
  private final Bank bank;
  private final Journal journal;

  RepublishRetry(RabbitTemplate rabbit, Bank bank, Journal journal) {
    this.rabbit = rabbit;
    this.bank = bank;
    this.journal = journal;
  }

  @Bean
  static Declarables republishRetryTopology() {
    return new Declarables(
        QueueBuilder.durable("payments").build(),
        QueueBuilder.durable("payments.failed").build(),
        QueueBuilder.durable("payments.waiting")
            .deadLetterExchange("")
            .deadLetterRoutingKey("payments")
            .build());
  }

  @PostMapping("/republish-retry/{order}")
  void pay(@PathVariable String order, @RequestParam int failures) {
    bank.failNext(order, failures);
    rabbit.convertAndSend("payments", order);
  }

  @RabbitListener(queues = "payments", ackMode = "MANUAL")
  void charge(
      @Payload String order,
      @Header(name = "retries", defaultValue = "0") int retries,
      Message message,
      Channel channel)
      throws IOException {
    long tag = message.getMessageProperties().getDeliveryTag();
    try {
      bank.charge(order);
    } catch (Bank.Unavailable failure) {
      if (!passOn(message, retries)) {
        channel.basicNack(tag, false, true);
        return;
      }
      if (retries == WAITS_MS.size()) {
        journal.note(order, "gave up");
      }
    }
    channel.basicAck(tag, false);
  }

  /** Waits for the confirm: acking the original any sooner could lose the payment. */
  private boolean passOn(Message message, int retries) {
    var copy =
        MessageBuilder.fromClonedMessage(message)
            .setDeliveryMode(MessageDeliveryMode.PERSISTENT)
            .setHeader("retries", retries + 1);
    boolean again = retries < WAITS_MS.size();
    if (again) {
      copy.setExpiration(WAITS_MS.get(retries));
    }
    var sent = new CorrelationData();
    rabbit.send("", again ? "payments.waiting" : "payments.failed", copy.build(), sent);
    var timedOut = new CorrelationData.Confirm(false, "no confirm");
    var confirm = sent.getFuture().completeOnTimeout(timedOut, 30, TimeUnit.SECONDS).join();
    return confirm.ack() && sent.getReturned() == null;
  }
}
