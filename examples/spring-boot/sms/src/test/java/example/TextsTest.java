package example;

import static java.time.Duration.ofHours;
import static java.time.Duration.ofMinutes;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;
import waybill.junit.StoredMessage;
import waybill.junit.WaybillExtension;

@SpringBootTest
class TextsTest {
  @RegisterExtension static final WaybillExtension WAYBILL = WaybillExtension.start();

  private static final AtomicInteger CALLS = new AtomicInteger();
  private static volatile int status;
  private static HttpServer gateway;

  @Autowired Texts texts;

  @DynamicPropertySource
  static void startGateway(DynamicPropertyRegistry properties) throws IOException {
    gateway = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
    gateway.createContext(
        "/",
        call -> {
          CALLS.incrementAndGet();
          call.getRequestBody().readAllBytes();
          call.getResponseHeaders().set("Retry-After", "3600");
          call.sendResponseHeaders(status, -1);
          call.close();
        });
    gateway.start();
    properties.add("gateway.url", () -> "http://127.0.0.1:" + gateway.getAddress().getPort());
  }

  @AfterAll
  static void stopGateway() {
    gateway.stop(0);
  }

  private String send(int answer) {
    CALLS.set(0);
    status = answer;
    String id = texts.accept(new Texts.Sms("+15550100", "Your code is 4711"));
    WAYBILL.advance(ofSeconds(1));
    return id;
  }

  private static Stream<String> errorsOfParked(String id) {
    return WAYBILL.parked("sms").stream()
        .filter(sms -> sms.messageId().equals(id))
        .map(StoredMessage::lastError);
  }

  @Test
  void aFailureIsRetriedFiveTimesAndThenParkedWithItsError() {
    String id = send(503);
    for (int retry = 0; retry < 7; retry++) {
      WAYBILL.advance(ofHours(2));
    }
    assertThat(CALLS).hasValue(6);
    assertThat(errorsOfParked(id)).singleElement().asString().contains("503");
  }

  @Test
  void aBusyGatewayIsLeftAloneForAsLongAsItAsks() {
    send(429);
    status = 200;
    WAYBILL.advance(ofMinutes(59));
    assertThat(CALLS).hasValue(1);
    WAYBILL.advance(ofMinutes(1));
    assertThat(CALLS).hasValue(2);
    assertThat(WAYBILL.scheduled("sms")).isEmpty();
  }

  @Test
  void aRefusedNumberIsParkedAtOnce() {
    assertThat(errorsOfParked(send(400))).singleElement().asString().contains("refuses this SMS");
  }
}
