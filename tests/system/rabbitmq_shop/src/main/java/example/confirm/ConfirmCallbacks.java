package example.confirm;

import example.Journal;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.connection.ConnectionFactory;
import org.springframework.amqp.rabbit.connection.CorrelationData;
import org.springframework.amqp.rabbit.connection.PublisherCallbackChannel;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/**
 * Learns what became of each publish. A message that reaches no queue is returned and then still
 * confirmed, so both callbacks matter. Sending again after a lost confirm delivers a second copy.
 */
@RestController
class ConfirmCallbacks {
  private final RabbitTemplate rabbit;
  private final Journal journal;

  ConfirmCallbacks(ConnectionFactory connections, Journal journal) {
    this.journal = journal;
    rabbit = new RabbitTemplate(connections);
    rabbit.setMandatory(true);
    rabbit.setConfirmCallback(
        (sent, ack, cause) -> journal.note(sent.getId(), ack ? "confirmed" : "refused: " + cause));
    rabbit.setReturnsCallback(
        returned -> {
          var properties = returned.getMessage().getMessageProperties();
          String order =
              properties.getHeader(PublisherCallbackChannel.RETURNED_MESSAGE_CORRELATION_KEY);
          journal.note(order, "returned: " + returned.getReplyText());
        });
  }

  @PostMapping("/confirms/{order}")
  void send(
      @PathVariable String order,
      @RequestParam(defaultValue = "") String exchange,
      @RequestParam(defaultValue = "receipts") String key) {
    rabbit.convertAndSend(exchange, key, order, new CorrelationData(order));
  }

  @RabbitListener(queuesToDeclare = @Queue("receipts"))
  void mail(String order) {
    journal.note(order, "mailed");
  }
}
