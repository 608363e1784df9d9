package waybill.junit;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.jr.ob.JSON;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/** The calls of the broker's HTTP API that tests need. */
final class HttpApi {
  private final HttpClient client =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
  private final Supplier<String> url;

  HttpApi(Supplier<String> url) {
    this.url = url;
  }

  String url() {
    return url.get();
  }

  Instant now() {
    return time(object(call("clock", null)).get("now"));
  }

  void advance(Duration by) {
    call("clock/advance", "{\"by\": " + by.plusNanos(999_999).toMillis() + "}");
  }

  /** The sum of one figure over a vhost's queues. */
  long total(String vhost, String figure) {
    List<?> queues = (List<?>) call("queues/" + vhost + "?columns=" + figure, null);
    return queues.stream()
        .mapToLong(queue -> ((Number) object(queue).get(figure)).longValue())
        .sum();
  }

  List<StoredMessage> messages(String vhost, String queue, String state) {
    String path = "queues/%s/%s/messages?state=%s".formatted(vhost, encode(queue), state);
    List<StoredMessage> messages = new ArrayList<>();
    for (String after = ""; after != null; ) {
      Map<?, ?> page = object(call(path + after, null));
      ((List<?>) page.get("items")).forEach(item -> messages.add(message(object(item))));
      after = page.get("next") == null ? null : "&after=" + encode(page.get("next").toString());
    }
    return messages;
  }

  private static StoredMessage message(Map<?, ?> item) {
    return new StoredMessage(
        (String) item.get("message_id"),
        (String) item.get("payload"),
        time(item.get("due_at")),
        (String) item.get("reason"),
        (String) item.get("last_error"));
  }

  /** A GET, or with a body a POST. */
  private Object call(String path, String body) {
    URI base = URI.create(url());
    var request = HttpRequest.newBuilder(base.resolve("/api/" + path)).timeout(Patience.LIMIT);
    if (base.getUserInfo() != null) {
      request.header(
          "Authorization",
          "Basic " + Base64.getEncoder().encodeToString(base.getUserInfo().getBytes(UTF_8)));
    }
    if (body != null) {
      request
          .header("Content-Type", "application/json")
          .POST(HttpRequest.BodyPublishers.ofString(body));
    }
    var answer =
        Patience.unchecked(
            () -> client.send(request.build(), HttpResponse.BodyHandlers.ofString()));
    if (answer.statusCode() == 404 && path.startsWith("clock")) {
      throw new IllegalStateException(
          "The broker has no test clock: start it with --test-clock now");
    }
    if (answer.statusCode() != 200) {
      throw new IllegalStateException(
          "/api/%s answered %s: %s".formatted(path, answer.statusCode(), answer.body()));
    }
    return Patience.unchecked(() -> JSON.std.anyFrom(answer.body()));
  }

  private static Map<?, ?> object(Object json) {
    return (Map<?, ?>) json;
  }

  private static Instant time(Object epochMs) {
    return epochMs == null ? null : Instant.ofEpochMilli(((Number) epochMs).longValue());
  }

  private static String encode(String text) {
    return URLEncoder.encode(text, UTF_8).replace("+", "%20");
  }
}
