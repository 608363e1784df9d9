package example;

import static java.time.Duration.ofHours;
import static java.time.Duration.ofSeconds;

import org.springframework.amqp.core.Queue;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.mail.MailSender;
import org.springframework.mail.SimpleMailMessage;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import waybill.spring.Inbox;
import waybill.spring.Outbox;
import waybill.spring.Retry;

/** A welcome mail is sent once for each sign-up that commits, and for no other. */
@SpringBootApplication
@RestController
public class SignUps {
  private final JdbcTemplate jdbc;
  private final Outbox outbox;
  private final MailSender mail;

  SignUps(JdbcTemplate jdbc, Outbox outbox, MailSender mail) {
    this.jdbc = jdbc;
    this.outbox = outbox;
    this.mail = mail;
  }

  public static void main(String[] args) {
    SpringApplication.run(SignUps.class, args);
  }

  @Bean
  static Queue welcomes() {
    return QueueBuilder.durable("welcomes")
        .withArguments(Retry.exponential(ofSeconds(1), 2, ofHours(1)))
        .build();
  }

  /** An address that is taken fails the insert, and that takes the message back too. */
  @PostMapping("/users")
  @Transactional
  void signUp(@RequestParam String email) {
    outbox.send("", "welcomes", email);
    jdbc.update("INSERT INTO users VALUES (?)", email);
  }

  /** The row is written exactly once. A crash between the mail and the commit repeats the mail. */
  @Inbox("welcome")
  @RabbitListener(queues = "welcomes")
  void welcome(String email) {
    jdbc.update("INSERT INTO welcomes VALUES (?)", email);
    var message = new SimpleMailMessage();
    message.setFrom("hello@example.com");
    message.setTo(email);
    message.setSubject("Welcome");
    message.setText("Your account is ready.");
    mail.send(message);
  }
}
