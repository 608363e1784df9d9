package example.retry;

import org.springframework.amqp.rabbit.annotation.Argument;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.context.annotation.Profile;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/**
 * {@link RepublishRetry} on Waybill: the listener just throws. The broker waits, counts the tries,
 * and after the last one parks the message until someone replays it.
 */
@Profile("waybill")
@RestController
class ScheduledRetry {
  private final RabbitTemplate rabbit;
  private final Bank bank;

  ScheduledRetry(RabbitTemplate rabbit, Bank bank) {
    this.rabbit = rabbit;
    this.bank = bank;
  }

  @PostMapping("/scheduled-retry/{order}")
  void pay(@PathVariable String order, @RequestParam int failures) {
    bank.failNext(order, failures);
    rabbit.convertAndSend("charges", order);
  }

  @RabbitListener(
      queuesToDeclare =
          @Queue(
              name = "charges",
              arguments = @Argument(name = "x-retry-schedule", value = "300ms,600ms")))
  void charge(String order) {
    bank.charge(order);
  }
}
