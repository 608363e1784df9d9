package example;

import org.springframework.amqp.client.AmqpClient;
import org.springframework.amqp.client.annotation.AmqpListener;
import org.springframework.amqp.core.AmqpAcknowledgment;
import org.springframework.amqp.core.AmqpAcknowledgment.Status;
import org.springframework.boot.CommandLineRunner;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;

/** On spring-boot-starter-amqp, which declares nothing: the queue must exist. */
@SpringBootApplication
public class Charges {
  public static void main(String[] arguments) {
    SpringApplication.run(Charges.class, arguments);
  }

  @Bean
  CommandLineRunner send(AmqpClient client) {
    return arguments -> {
      client.to("charges").body("now").send().join();
      System.out.println(System.currentTimeMillis() + " sending later");
      client.to("charges").body("later").header("x-opt-delivery-delay", 500).send().join();
      client.to("charges").body("declined").send().join();
      client.to("charges").body("invalid").send().join();
    };
  }

  // By default this starter accepts a message before its listener runs, so nothing is retried.
  // And without an error handler, an exception ends the listener's thread.
  @AmqpListener(addresses = "charges", autoAccept = "false")
  void charge(String order, AmqpAcknowledgment answer) {
    System.out.println(System.currentTimeMillis() + " charging " + order);
    answer.acknowledge(
        switch (order) {
          case "declined" -> Status.REQUEUE;
          case "invalid" -> Status.REJECT;
          default -> Status.ACCEPT;
        });
  }
}
