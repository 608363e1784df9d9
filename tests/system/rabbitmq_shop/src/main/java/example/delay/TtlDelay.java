package example.delay;

import example.Journal;
import org.springframework.amqp.core.BindingBuilder;
import org.springframework.amqp.core.Declarables;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.core.TopicExchange;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.context.annotation.Bean;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/**
 * Closes an unpaid order after a fixed time. The message expires in a queue that nobody consumes,
 * and is dead-lettered to the one that is listened to. Each length of delay needs its own queue.
 */
@RestController
class TtlDelay {
  private final RabbitTemplate rabbit;
  private final Journal journal;

  TtlDelay(RabbitTemplate rabbit, Journal journal) {
    this.rabbit = rabbit;
    this.journal = journal;
  }

  @Bean
  static Declarables ttlDelayTopology() {
    var orders = new TopicExchange("orders");
    var expired = new TopicExchange("orders.expired");
    var waiting =
        QueueBuilder.durable("orders.waiting")
            .ttl(1000)
            .deadLetterExchange(expired.getName())
            .deadLetterRoutingKey("order.overdue")
            .build();
    var overdue = QueueBuilder.durable("orders.overdue").build();
    return new Declarables(
        orders,
        expired,
        waiting,
        overdue,
        BindingBuilder.bind(waiting).to(orders).with("order.placed.#"),
        BindingBuilder.bind(overdue).to(expired).with("order.*"));
  }

  @PostMapping("/ttl-delay/{order}")
  void place(@PathVariable String order) {
    journal.note(order, "placed");
    rabbit.convertAndSend("orders", "order.placed.web", order);
  }

  @RabbitListener(queues = "orders.overdue")
  void close(String order) {
    journal.note(order, "closed");
  }
}
