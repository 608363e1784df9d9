package waybill.spring;

import java.io.IOException;
import java.io.PrintWriter;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** An empty database. PostgreSQL and MariaDB are started once, by the Python tests' own code. */
final class TestDatabase {
  static final Path CHECKOUT = Path.of(System.getProperty("checkout")).normalize();
  private static final Map<String, Process> SERVERS = new HashMap<>();

  final String dialect;
  final String url;

  TestDatabase(String dialect) {
    this.dialect = dialect;
    url = dialect.equals("sqlite") ? "sqlite:" + temporaryFile() : ask("fresh");
  }

  /** For the application's properties. */
  String setting() {
    if (dialect.equals("sqlite")) {
      return "spring.datasource.url=jdbc:" + url + "?busy_timeout=10000&transaction_mode=IMMEDIATE";
    }
    URI uri = URI.create(url);
    String[] login = uri.getUserInfo().split(":");
    return "spring.datasource.url=jdbc:%s://%s:%s%s?user=%s&password=%s"
        .formatted(
            dialect.replace("mysql", "mariadb"),
            uri.getHost(),
            uri.getPort(),
            uri.getPath(),
            login[0],
            login[1]);
  }

  JdbcTemplate jdbc() {
    return new JdbcTemplate(new DriverManagerDataSource(setting().split("=", 2)[1]));
  }

  void kill() {
    ask("kill");
  }

  void start() {
    ask("start");
  }

  private String ask(String action) {
    Process server = SERVERS.computeIfAbsent(dialect, TestDatabase::launch);
    new PrintWriter(server.outputWriter(), true).println(action);
    return answerOf(server);
  }

  /** The server ends when this process does, as that closes its input. */
  private static Process launch(String dialect) {
    var command =
        new ProcessBuilder(
            "sh",
            "-c",
            "tools/install-packages test >&2 && exec .venv/bin/python tests/system/databases.py "
                + dialect);
    command
        .directory(CHECKOUT.toFile())
        .redirectError(ProcessBuilder.Redirect.INHERIT)
        .environment()
        .put("PYTHONPATH", "tests:bench");
    try {
      Process server = command.start();
      answerOf(server);
      return server;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static String answerOf(Process server) {
    try {
      return Objects.requireNonNull(server.inputReader().readLine(), "The database did not start");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static Path temporaryFile() {
    try {
      return Files.createTempDirectory(Path.of("target").toAbsolutePath(), "sqlite")
          .resolve("app.db");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
