package waybill.spring;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.jr.ob.JSON;
import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.LongString;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.Date;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.springframework.amqp.core.MessageProperties;
import org.springframework.amqp.rabbit.support.DefaultMessagePropertiesConverter;
import org.springframework.amqp.rabbit.support.MessagePropertiesConverter;
import org.springframework.util.Assert;

/** An outbox row's {@code headers} and {@code properties}. Each is null if it would be empty. */
record JsonColumns(String headers, String properties) {
  private static final MessagePropertiesConverter CONVERTER =
      new DefaultMessagePropertiesConverter();

  /** Starts from what a template would put on the wire, so that both ways send the same. */
  static JsonColumns of(MessageProperties source) {
    AMQP.BasicProperties wire = CONVERTER.fromMessageProperties(source, UTF_8.name());
    Map<String, Object> headers = new HashMap<>();
    wire.getHeaders().forEach((name, value) -> headers.put(name, plain(name, value)));

    Map<String, Object> properties = new HashMap<>();
    properties.put("content_encoding", wire.getContentEncoding());
    properties.put("correlation_id", wire.getCorrelationId());
    properties.put("reply_to", wire.getReplyTo());
    properties.put("expiration", wire.getExpiration());
    properties.put("priority", wire.getPriority());
    properties.put("type", wire.getType());
    properties.put("user_id", wire.getUserId());
    properties.put("app_id", wire.getAppId());
    if (wire.getTimestamp() != null) {
      properties.put("timestamp", wire.getTimestamp().getTime() / 1000);
    }
    return new JsonColumns(write(headers), write(properties));
  }

  private static Object plain(String header, Object value) {
    if (value instanceof LongString) {
      return value.toString();
    }
    if (value instanceof Object[] items) {
      return plain(header, Arrays.asList(items));
    }
    if (value instanceof List<?> items) {
      return items.stream().map(item -> plain(header, item)).toList();
    }
    if (value instanceof Map<?, ?> table) {
      Map<Object, Object> fields = new HashMap<>();
      table.forEach(
          (name, field) -> {
            // The broker's own time of death would keep any dead letter from being sent on.
            if (!(header.equals("x-death") && field instanceof Date)) {
              fields.put(name, plain(header, field));
            }
          });
      return fields;
    }
    boolean fits =
        value instanceof Number number
            ? Double.isFinite(number.doubleValue()) && !(number instanceof BigDecimal)
            : value == null || value instanceof String || value instanceof Boolean;
    Assert.isTrue(
        fits,
        () ->
            "The outbox stores headers as JSON, which cannot hold the %s in '%s'"
                .formatted(value.getClass().getSimpleName(), header));
    return value;
  }

  private static String write(Map<String, Object> object) {
    try {
      return object.isEmpty() ? null : JSON.std.asString(object);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
