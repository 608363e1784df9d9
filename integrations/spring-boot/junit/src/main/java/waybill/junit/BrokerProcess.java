package waybill.junit;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.jr.ob.JSON;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** One run of {@code waybill serve} in a temporary directory. It starts at its first use. */
final class BrokerProcess implements AutoCloseable {
  private static final String HOST = "127.0.0.1";

  private final Thread onExit = new Thread(this::discard);
  private String clock = "now";
  private Supplier<String> relay = () -> null;
  private String database;
  private Path directory;
  private int amqpPort;
  private int httpPort;
  private Process process;

  synchronized void setClock(Instant start) {
    requireNotStarted();
    clock = Long.toString(start.toEpochMilli());
  }

  synchronized void setRelay(Supplier<String> databaseUrl) {
    requireNotStarted();
    relay = databaseUrl;
  }

  synchronized String amqpUrl() {
    start();
    return "amqp://guest:guest@" + HOST + ":" + amqpPort;
  }

  synchronized String httpUrl() {
    start();
    return "http://guest:guest@" + HOST + ":" + httpPort;
  }

  /** Fails at once for a row that the relay gave up on, which would otherwise go unnoticed. */
  synchronized boolean outboxIsRelayed() {
    start();
    if (database == null) {
      return true;
    }
    Map<String, Object> rows =
        Patience.unchecked(() -> JSON.std.mapFrom(outbox("status", "--json")));
    if (((Number) rows.get("failed")).longValue() > 0) {
      throw new AssertionError("The outbox has failed rows:\n" + outbox("list"));
    }
    return ((Number) rows.get("due")).longValue() == 0;
  }

  synchronized void restart(Instant now) {
    kill();
    serve(Long.toString(now.toEpochMilli()));
  }

  @Override
  public synchronized void close() {
    Runtime.getRuntime().removeShutdownHook(onExit);
    discard();
  }

  private void requireNotStarted() {
    if (directory != null) {
      throw new IllegalStateException("The broker has already started");
    }
  }

  private void start() {
    if (directory != null) {
      return;
    }
    directory = Patience.unchecked(() -> Files.createTempDirectory("waybill-"));
    Runtime.getRuntime().addShutdownHook(onExit);
    try {
      choosePorts();
      database = relay.get();
      if (database != null) {
        outbox("init");
      }
      serve(clock);
    } catch (RuntimeException | AssertionError e) {
      close();
      throw e;
    }
  }

  private void choosePorts() {
    try (var amqp = new ServerSocket(0, 1, InetAddress.getByName(HOST));
        var http = new ServerSocket(0, 1, InetAddress.getByName(HOST))) {
      amqpPort = amqp.getLocalPort();
      httpPort = http.getLocalPort();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private void serve(String time) {
    ProcessBuilder command =
        waybill(
            "serve",
            "--data",
            directory.resolve("data").toString(),
            "--test-clock",
            time,
            "--amqp",
            HOST + ":" + amqpPort,
            "--http",
            HOST + ":" + httpPort);
    if (database != null) {
      command.environment().put("WAYBILL_RELAY", database);
      command.environment().put("WAYBILL_RELAY_MAX_TRIES", "1");
    }
    Path log = directory.resolve("log");
    process = launch(command.redirectOutput(log.toFile()));
    Patience.await(
        "the broker to listen",
        () -> {
          if (!process.isAlive()) {
            throw new IllegalStateException(
                "The broker did not start: " + Patience.unchecked(() -> Files.readString(log)));
          }
          return accepts(amqpPort) && accepts(httpPort);
        });
  }

  private static boolean accepts(int port) {
    try (var socket = new Socket(HOST, port)) {
      return socket.isConnected();
    } catch (IOException e) {
      return false;
    }
  }

  private String outbox(String... words) {
    ProcessBuilder command = waybill("outbox");
    command.command().addAll(List.of(words));
    command.environment().put("WAYBILL_DB", database);
    Process run = launch(command);
    String output =
        Patience.unchecked(() -> new String(run.getInputStream().readAllBytes(), UTF_8));
    if (Patience.unchecked(run::waitFor) != 0) {
      throw new IllegalStateException("waybill outbox " + words[0] + " failed: " + output);
    }
    return output;
  }

  private static ProcessBuilder waybill(String... words) {
    String binary =
        Objects.requireNonNullElse(
            System.getenv("WAYBILL"), System.getProperty("waybill.binary", "waybill"));
    var command = new ProcessBuilder(binary).redirectErrorStream(true);
    command.command().addAll(List.of(words));
    // The developer's own settings are for another broker.
    command.environment().keySet().removeIf(name -> name.startsWith("WAYBILL_"));
    return command;
  }

  private static Process launch(ProcessBuilder command) {
    try {
      return command.start();
    } catch (IOException e) {
      throw new IllegalStateException(
          "Cannot run '"
              + command.command().get(0)
              + "': put waybill on the path, or name it in the variable WAYBILL",
          e);
    }
  }

  private void kill() {
    if (process != null) {
      process.destroyForcibly().onExit().join();
    }
  }

  private synchronized void discard() {
    kill();
    if (directory != null) {
      try (Stream<Path> files = Patience.unchecked(() -> Files.walk(directory))) {
        files.sorted(Comparator.reverseOrder()).map(Path::toFile).forEach(File::delete);
      }
      directory = null;
    }
  }
}
