package example.delay;

import example.Journal;
import org.springframework.amqp.rabbit.annotation.Exchange;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.QueueBinding;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.context.annotation.Profile;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** {@link TtlDelay} on Waybill: one exchange, one queue, and each message has its own delay. */
@Profile("waybill")
@RestController
class ExchangeDelay {
  private final RabbitTemplate rabbit;
  private final Journal journal;

  ExchangeDelay(RabbitTemplate rabbit, Journal journal) {
    this.rabbit = rabbit;
    this.journal = journal;
  }

  @PostMapping("/exchange-delay/{order}")
  void place(@PathVariable String order, @RequestParam long ms) {
    journal.note(order, "placed");
    rabbit.convertAndSend(
        "orders.later",
        "order.overdue",
        order,
        message -> {
          message.getMessageProperties().setDelayLong(ms);
          return message;
        });
  }

  @RabbitListener(
      bindings =
          @QueueBinding(
              value = @Queue("orders.due"),
              exchange = @Exchange(name = "orders.later", type = "topic", delayed = "true"),
              key = "order.*"))
  void close(String order) {
    journal.note(order, "closed");
  }
}
