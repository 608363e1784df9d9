package example;

import static java.time.Duration.ofHours;
import static java.time.Duration.ofMinutes;
import static java.time.Duration.ofSeconds;

import org.springframework.amqp.core.Queue;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.support.AmqpHeaders;
import org.springframework.amqp.support.converter.JacksonJsonMessageConverter;
import org.springframework.amqp.support.converter.MessageConverter;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.http.HttpHeaders;
import org.springframework.http.client.JdkClientHttpRequestFactory;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.client.HttpClientErrorException;
import org.springframework.web.client.RestClient;
import waybill.spring.Pace;
import waybill.spring.ParkNow;
import waybill.spring.Publisher;
import waybill.spring.Retry;
import waybill.spring.RetryAfter;

/** An SMS is retried five times through a gateway that fails often and takes ten a second. */
@SpringBootApplication
@RestController
public class Texts {
  record Sms(String to, String text) {}

  private final Publisher publisher;
  private final RestClient gateway;

  Texts(Publisher publisher, @Value("${gateway.url}") String url) {
    this.publisher = publisher;
    var requests = new JdkClientHttpRequestFactory();
    requests.setReadTimeout(ofSeconds(10));
    gateway = RestClient.builder().baseUrl(url).requestFactory(requests).build();
  }

  public static void main(String[] args) {
    SpringApplication.run(Texts.class, args);
  }

  @Bean
  static MessageConverter json() {
    return new JacksonJsonMessageConverter();
  }

  @Bean
  static Queue sms() {
    return QueueBuilder.durable("sms")
        .withArguments(
            Retry.after(ofSeconds(10), ofMinutes(1), ofMinutes(5), ofMinutes(30), ofHours(2)))
        .withArguments(new Pace().rate(10, ofSeconds(1)).breaker(20, ofMinutes(1)))
        .build();
  }

  @PostMapping("/sms")
  String accept(@RequestBody Sms sms) {
    return publisher.send("", "sms", sms);
  }

  /** Any other exception, such as for a 503 or a time-out, waits by the queue's schedule. */
  @RabbitListener(queues = "sms")
  void deliver(Sms sms, @Header(AmqpHeaders.MESSAGE_ID) String id) {
    try {
      gateway.post().header("Idempotency-Key", id).body(sms).retrieve().toBodilessEntity();
    } catch (HttpClientErrorException.TooManyRequests e) {
      String seconds = e.getResponseHeaders().getFirst(HttpHeaders.RETRY_AFTER);
      throw seconds == null
          ? e
          : new RetryAfter(ofSeconds(Long.parseLong(seconds)), "The gateway is busy", e);
    } catch (HttpClientErrorException.BadRequest e) {
      throw new ParkNow("The gateway refuses this SMS", e);
    }
  }
}
