package waybill.junit;

import java.net.URI;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Supplier;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * A broker on a test clock, for one test class. Put it in a static field with
 * {@code @RegisterExtension}; a Spring Boot test then connects to it with no further setting.
 */
public final class WaybillExtension implements BeforeAllCallback, AfterAllCallback, AutoCloseable {
  private final BrokerProcess process;
  private final Supplier<String> amqpUrl;
  private final HttpApi api;
  private final List<Runnable> beforeStop = new CopyOnWriteArrayList<>();
  private ExtensionContext owner;

  private WaybillExtension(
      BrokerProcess process, Supplier<String> amqpUrl, Supplier<String> httpUrl) {
    this.process = process;
    this.amqpUrl = amqpUrl;
    api = new HttpApi(httpUrl);
  }

  /**
   * Starts an empty broker on free loopback ports. The binary is named by the variable {@code
   * WAYBILL}, else by the system property {@code waybill.binary}, else it is on the path.
   */
  public static WaybillExtension start() {
    var process = new BrokerProcess();
    return new WaybillExtension(process, process::amqpUrl, process::httpUrl);
  }

  /**
   * Uses a broker that runs with {@code --test-clock}, such as in a container. Both URLs hold an
   * administrator's name and password, and are first asked for when the tests begin.
   */
  public static WaybillExtension attach(Supplier<String> amqpUrl, Supplier<String> httpUrl) {
    return new WaybillExtension(null, amqpUrl, httpUrl);
  }

  /** Starts the clock at this time, and not at the present. */
  public WaybillExtension clock(Instant start) {
    ownProcess("clock").setClock(start);
    return this;
  }

  /** Creates the outbox in this database, and relays it. The URL is Waybill's, not JDBC's. */
  public WaybillExtension relay(Supplier<String> databaseUrl) {
    ownProcess("relay").setRelay(databaseUrl);
    return this;
  }

  public String amqpUrl() {
    return amqpUrl.get();
  }

  public String httpUrl() {
    return api.url();
  }

  /** The broker's time. The application's own clock does not move with it. */
  public Instant now() {
    return api.now();
  }

  /** Moves the broker's clock on, and {@link #settle settles} before and after. */
  public void advance(Duration by) {
    if (by.isNegative()) {
      throw new IllegalArgumentException("The clock cannot go back, by " + by.negated());
    }
    settle();
    api.advance(by);
    settle();
  }

  /** Waits until the outbox is relayed, and listeners have answered all that they were given. */
  public void settle() {
    // Twice, as a listener may add to the outbox just before it answers.
    Patience.await("the outbox to empty and the listeners to answer", () -> isQuiet() && isQuiet());
  }

  private boolean isQuiet() {
    return (process == null || process.outboxIsRelayed())
        && api.total(vhost(), "messages_unacknowledged") == 0;
  }

  public List<StoredMessage> ready(String queue) {
    return api.messages(vhost(), queue, "ready");
  }

  /** Those that wait for their time or for a retry, in due order. */
  public List<StoredMessage> scheduled(String queue) {
    return api.messages(vhost(), queue, "scheduled");
  }

  public List<StoredMessage> parked(String queue) {
    return api.messages(vhost(), queue, "parked");
  }

  /**
   * Kills the broker and starts it again, with its data, ports and time, and awaits its consumers.
   */
  public void restart() {
    long consumers = api.total(vhost(), "consumers");
    ownProcess("restart").restart(now());
    Patience.await(
        "the listeners to reconnect", () -> api.total(vhost(), "consumers") >= consumers);
  }

  @Override
  public void beforeAll(ExtensionContext context) {
    // A nested class shares the broker of the class around it.
    if (owner == null) {
      owner = context;
      now();
    }
  }

  @Override
  public void afterAll(ExtensionContext context) {
    if (owner == context) {
      owner = null;
      close();
    }
  }

  /** Stops a broker that was started here, and deletes its data. JUnit calls this. */
  @Override
  public void close() {
    try {
      beforeStop.forEach(Runnable::run);
    } finally {
      beforeStop.clear();
      if (process != null) {
        process.close();
      }
    }
  }

  void beforeStop(Runnable action) {
    beforeStop.add(action);
  }

  /** As it is written in a URL. */
  private String vhost() {
    String path = URI.create(amqpUrl()).getRawPath();
    return path.length() > 1 ? path.substring(1) : "%2F";
  }

  private BrokerProcess ownProcess(String method) {
    if (process == null) {
      throw new IllegalStateException(
          method + "() needs a broker from start(), not an attached one");
    }
    return process;
  }
}
