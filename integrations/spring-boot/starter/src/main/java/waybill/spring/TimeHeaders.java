package waybill.spring;

import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.Duration;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.util.Date;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.amqp.core.Declarables;
import org.springframework.amqp.core.Exchange;
import org.springframework.amqp.core.MessageProperties;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.util.Assert;
import org.springframework.util.function.SingletonSupplier;

/** Rewrites the ways in which Java code states a time into those that the broker reads. */
@SuppressWarnings("removal") // Spring AMQP 4.2 deprecates delayed exchanges, which are in use.
final class TimeHeaders {
  private final Supplier<Set<String>> delayedExchanges;

  TimeHeaders(ListableBeanFactory beans) {
    delayedExchanges = SingletonSupplier.of(() -> delayedExchangesIn(beans));
  }

  private static Set<String> delayedExchangesIn(ListableBeanFactory beans) {
    Stream<Exchange> grouped =
        beans.getBeanProvider(Declarables.class).stream()
            .flatMap(group -> group.getDeclarablesByType(Exchange.class).stream());
    return Stream.concat(beans.getBeanProvider(Exchange.class).stream(), grouped)
        .filter(TimeHeaders::isDelayed)
        .map(Exchange::getName)
        .collect(Collectors.toUnmodifiableSet());
  }

  private static boolean isDelayed(Exchange exchange) {
    return exchange.isDelayed()
        || exchange.getType().equals("x-delayed-message")
        || Boolean.TRUE.equals(exchange.getArguments().get("x-delayed-exchange"));
  }

  /** Whether the message may ask the broker to hold it. */
  static boolean isTimed(MessageProperties properties) {
    Map<String, Object> headers = properties.getHeaders();
    return headers.containsKey(Headers.EXCHANGE_DELAY)
        || Headers.TIMING.stream().anyMatch(headers::containsKey);
  }

  /** Throws for a value that would close the channel, or that the broker would ignore. */
  void fit(String exchange, MessageProperties properties, boolean toWaybill) {
    Map<String, Object> headers = properties.getHeaders();
    if (!toWaybill) {
      for (String name : Headers.TIMING) {
        Assert.state(
            !headers.containsKey(name),
            () ->
                "The header "
                    + name
                    + " needs Waybill; this broker would deliver the message at once");
      }
      return;
    }
    headers.computeIfPresent(Headers.TIME, TimeHeaders::time);
    headers.computeIfPresent(Headers.DELAY, TimeHeaders::delay);
    Object delay = headers.computeIfPresent(Headers.EXCHANGE_DELAY, TimeHeaders::delay);
    // Spring leaves a spent x-delay on what it receives, and that asks for no second delay.
    boolean asked = delay != null && !delay.equals(properties.getReceivedDelayLong());
    if (asked && !delayedExchanges.get().contains(exchange)) {
      headers.putIfAbsent(Headers.DELAY, headers.remove(Headers.EXCHANGE_DELAY));
    }
  }

  private static Object time(String name, Object value) {
    if (value instanceof Instant instant) {
      return Millis.of(instant);
    }
    if (value instanceof Date date) {
      return date.getTime();
    }
    if (value instanceof OffsetDateTime time) {
      return Millis.of(time.toInstant());
    }
    if (value instanceof ZonedDateTime time) {
      return Millis.of(time.toInstant());
    }
    return number(name, value, "an Instant, a Date, a time with a zone, or epoch milliseconds");
  }

  private static Object delay(String name, Object value) {
    Duration delay =
        value instanceof Duration given
            ? given
            : Duration.ofMillis(number(name, value, "a Duration or milliseconds"));
    return Millis.delay("The header " + name, delay);
  }

  private static long number(String name, Object value, String expected) {
    try {
      return new BigDecimal(value.toString()).setScale(0, RoundingMode.CEILING).longValueExact();
    } catch (NumberFormatException | ArithmeticException e) {
      throw new IllegalArgumentException(
          "The header %s must be %s, not the %s '%s'"
              .formatted(name, expected, value.getClass().getSimpleName(), value),
          e);
    }
  }
}
