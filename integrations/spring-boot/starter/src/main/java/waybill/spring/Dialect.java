package waybill.spring;

import java.time.Duration;
import java.util.Locale;

/** The SQL that differs between databases. */
enum Dialect {
  POSTGRESQL(
      "CAST(? AS jsonb)",
      "INSERT INTO %s ON CONFLICT DO NOTHING",
      "statement_timestamp() - %d * interval '1 millisecond'"),
  MYSQL("?", "INSERT IGNORE INTO %s", "UTC_TIMESTAMP(3) - INTERVAL %d * 1000 MICROSECOND"),
  SQLITE(
      "?",
      "INSERT INTO %s ON CONFLICT DO NOTHING",
      "round((julianday('now') - 2440587.5) * 86400000) - %d");

  private final String jsonParameter;
  private final String insertIfAbsent;
  private final String ago;

  Dialect(String jsonParameter, String insertIfAbsent, String ago) {
    this.jsonParameter = jsonParameter;
    this.insertIfAbsent = insertIfAbsent;
    this.ago = ago;
  }

  static Dialect of(String product) {
    return switch (product) {
      case "PostgreSQL" -> POSTGRESQL;
      case "MySQL", "MariaDB" -> MYSQL;
      case "SQLite" -> SQLITE;
      default ->
          throw new IllegalStateException(
              "The outbox and the inbox need PostgreSQL, MySQL, MariaDB or SQLite, not " + product);
    };
  }

  String jsonParameter() {
    return jsonParameter;
  }

  String insertIfAbsent(String tableAndValues) {
    return insertIfAbsent.formatted(tableAndValues);
  }

  /** The time this long ago, by the database's clock. */
  String ago(Duration span) {
    return String.format(Locale.ROOT, ago, span.toMillis());
  }
}
