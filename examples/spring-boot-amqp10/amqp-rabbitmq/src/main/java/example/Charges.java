package example;

import org.springframework.amqp.AmqpRejectAndDontRequeueException;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.Queue;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbitmq.client.RabbitAmqpTemplate;
import org.springframework.boot.CommandLineRunner;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;

/** On spring-boot-starter-amqp-rabbitmq, which declares its own queue. */
@SpringBootApplication
public class Charges {
  public static void main(String[] arguments) {
    SpringApplication.run(Charges.class, arguments);
  }

  @Bean
  Queue queue() {
    return QueueBuilder.durable("charges").withArgument("x-retry-schedule", "300ms,600ms").build();
  }

  @Bean
  CommandLineRunner send(RabbitAmqpTemplate template) {
    return arguments -> {
      template.convertAndSend("charges", (Object) "now").join();
      System.out.println(System.currentTimeMillis() + " sending later");
      template.convertAndSend("charges", (Object) "later", Charges::delayed).join();
      template.convertAndSend("charges", (Object) "declined").join();
      template.convertAndSend("charges", (Object) "invalid").join();
    };
  }

  private static Message delayed(Message message) {
    message.getMessageProperties().setHeader("x-opt-delivery-delay", 500);
    return message;
  }

  @RabbitListener(queues = "charges")
  void charge(String order) {
    System.out.println(System.currentTimeMillis() + " charging " + order);
    switch (order) {
      case "declined" -> throw new IllegalStateException("the bank declines");
      case "invalid" -> throw new AmqpRejectAndDontRequeueException("no such order");
      default -> {}
    }
  }
}
