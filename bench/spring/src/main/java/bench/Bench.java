package bench;

import java.util.List;
import org.springframework.amqp.support.converter.JacksonJsonMessageConverter;
import org.springframework.amqp.support.converter.MessageConverter;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.annotation.Bean;

/**
 * Times one job without and with the starter, in alternating rounds, and prints both rates of each.
 *
 * <p>usage: Bench outbox|listener|template ROUNDS COUNT, with Spring's settings as system
 * properties
 */
@EnableAutoConfiguration
public class Bench {
  /** A payload of about 256 bytes as JSON. */
  record Order(long id, String note) {
    Order(long id) {
      this(id, "x".repeat(230));
    }
  }

  /** One way to do the job. */
  interface Side {
    /** Does it this many times, and returns the nanoseconds that count. */
    long time(int count) throws InterruptedException;
  }

  @Bean
  static MessageConverter json() {
    return new JacksonJsonMessageConverter();
  }

  static SpringApplicationBuilder application() {
    return new SpringApplicationBuilder(Bench.class)
        .properties(
            "spring.main.banner-mode=off",
            "spring.main.web-application-type=none",
            "logging.level.root=off");
  }

  public static void main(String[] args) throws InterruptedException {
    List<Side> sides =
        switch (args[0]) {
          case "outbox" -> Commits.sides();
          case "listener" -> Listening.sides();
          default -> Sending.sides();
        };
    int count = Integer.parseInt(args[2]);
    int rounds = Integer.parseInt(args[1]);
    // The rounds below zero warm up.
    for (int round = -rounds / 2; round < rounds; round++) {
      double[] rates = new double[2];
      for (int side : round % 2 == 0 ? List.of(0, 1) : List.of(1, 0)) {
        rates[side] = count * 1e9 / sides.get(side).time(count);
      }
      if (round >= 0) {
        System.out.println(rates[0] + " " + rates[1]);
      }
    }
    System.exit(0);
  }
}
