package example;

import static java.time.Duration.ofMinutes;
import static java.time.Duration.ofSeconds;

import java.time.Instant;
import java.util.Optional;
import org.springframework.amqp.core.Declarables;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PutMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import waybill.spring.Outbox;
import waybill.spring.Retry;
import waybill.spring.Schedule;

/** A campaign starts and ends on time, once, however many instances of this run. */
@SpringBootApplication
@RestController
public class Campaigns {
  private final JdbcTemplate jdbc;
  private final Outbox outbox;

  Campaigns(JdbcTemplate jdbc, Outbox outbox) {
    this.jdbc = jdbc;
    this.outbox = outbox;
  }

  public static void main(String[] args) {
    SpringApplication.run(Campaigns.class, args);
  }

  @Bean
  static Declarables queues() {
    Retry retry = Retry.exponential(ofSeconds(1), 2, ofMinutes(5));
    return new Declarables(
        QueueBuilder.durable("campaigns.start").withArguments(retry).build(),
        QueueBuilder.durable("campaigns.end").withArguments(retry).build());
  }

  /** Planning it again replaces both timers, since they have its name as their key. */
  @PutMapping("/campaigns/{name}")
  @Transactional
  void plan(@PathVariable String name, @RequestParam Instant starts, @RequestParam Instant ends) {
    jdbc.update("INSERT INTO campaigns VALUES (?, 'planned') ON CONFLICT DO NOTHING", name);
    outbox.send("", "campaigns.start", name, Schedule.at(starts).key(name));
    outbox.send("", "campaigns.end", name, Schedule.at(ends).key(name));
  }

  @GetMapping("/campaigns/{name}")
  Optional<String> state(@PathVariable String name) {
    return jdbc
        .queryForList("SELECT state FROM campaigns WHERE name = ?", String.class, name)
        .stream()
        .findFirst();
  }

  @RabbitListener(queues = "campaigns.start")
  void start(String name) {
    jdbc.update(
        "UPDATE campaigns SET state = 'running' WHERE name = ? AND state = 'planned'", name);
  }

  @RabbitListener(queues = "campaigns.end")
  void end(String name) {
    jdbc.update("UPDATE campaigns SET state = 'ended' WHERE name = ? AND state <> 'ended'", name);
  }
}
