package waybill.spring;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.atomic.AtomicLong;
import org.springframework.core.io.ClassPathResource;
import org.springframework.dao.DataAccessException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.init.ScriptUtils;
import org.springframework.transaction.IllegalTransactionStateException;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.util.Assert;

/** One inbox's keys, in the tables and the spelling of the C++ inbox. Safe on any thread. */
final class InboxKeys {
  private static final String LAYOUT = "database 1 of 1, tables 1";
  private static final String HASHED = "sha256:";
  private static final int EXPIRY_BATCH = 500;
  private static final Duration EXPIRY_PAUSE = Duration.ofSeconds(10);

  private final String consumer;
  private final Duration keep;
  private final Database database;
  private final JdbcTemplate jdbc;
  private final TransactionTemplate alone;
  private final AtomicLong nextExpiry = new AtomicLong(System.nanoTime());
  private volatile boolean prepared;

  InboxKeys(
      String name, Duration keep, Database database, PlatformTransactionManager transactions) {
    this.consumer = keyPart(name);
    this.keep = keep;
    this.database = database;
    jdbc = database.jdbc();
    alone = new TransactionTemplate(transactions);
    alone.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRES_NEW);
  }

  /** Creates what is missing, and refuses keys that the C++ inbox has spread over shards. */
  void prepare() {
    if (prepared) {
      return;
    }
    createTablesIfMissing();
    String recorded =
        alone.execute(
            status -> {
              jdbc.update(
                  database
                      .dialect()
                      .insertIfAbsent("waybill_inbox_layout (consumer, layout) VALUES (?, ?)"),
                  consumer,
                  LAYOUT);
              return jdbc.queryForObject(
                  "SELECT layout FROM waybill_inbox_layout WHERE consumer = ?",
                  String.class,
                  consumer);
            });
    Assert.state(
        LAYOUT.equals(recorded),
        () ->
            "Inbox '%s' keeps its keys as '%s', and would not find them in one table; see waybill_inbox_layout"
                .formatted(consumer, recorded));
    prepared = true;
  }

  /** False if the key is there. Waits for any open transaction that has inserted it. */
  boolean insert(String messageId) {
    try {
      database.requireTransaction("@Inbox");
    } catch (IllegalTransactionStateException e) {
      throw new ParkNow(e.getMessage());
    }
    String insert =
        database.dialect().insertIfAbsent("waybill_inbox (consumer, message_id) VALUES (?, ?)");
    return jdbc.update(insert, consumer, keyPart(messageId)) > 0;
  }

  /** After any failed statement PostgreSQL answers a commit by rolling back, with no error. */
  void requireCommittable() {
    if (database.dialect() != Dialect.POSTGRESQL) {
      return;
    }
    try {
      jdbc.execute("SELECT 1");
    } catch (DataAccessException e) {
      throw new IllegalStateException(
          "The listener returned, but its transaction has failed: did it catch an SQL error?", e);
    }
  }

  /** Deletes some expired keys, if it is time to. */
  void expire() {
    long now = System.nanoTime();
    long due = nextExpiry.get();
    long pause = Math.min(keep.toNanos(), EXPIRY_PAUSE.toNanos());
    if (now - due >= 0
        && nextExpiry.compareAndSet(due, now + pause)
        && alone.execute(status -> deleteExpired()) == EXPIRY_BATCH) {
      nextExpiry.set(now);
    }
  }

  private int deleteExpired() {
    String cutoff = database.dialect().ago(keep);
    List<Object[]> keys =
        jdbc.query(
            "SELECT message_id, fingerprint FROM waybill_inbox WHERE consumer = ? AND created_at < "
                + cutoff
                + " ORDER BY created_at LIMIT "
                + EXPIRY_BATCH,
            (row, index) -> new Object[] {consumer, row.getString(1), row.getString(2)},
            consumer);
    // Whole keys, because deleting by age would lock the range that listeners insert into.
    jdbc.batchUpdate(
        "DELETE FROM waybill_inbox WHERE consumer = ? AND message_id = ? AND fingerprint = ? AND"
            + " COALESCE(created_at, NULL) < "
            + cutoff,
        keys);
    return keys.size();
  }

  private void createTablesIfMissing() {
    if (hasTables()) {
      return;
    }
    String script = "inbox-" + database.dialect().name().toLowerCase(Locale.ROOT) + ".sql";
    try {
      alone.execute(
          status ->
              database.onConnection(
                  connection -> {
                    ScriptUtils.executeSqlScript(
                        connection, new ClassPathResource(script, InboxKeys.class));
                    return null;
                  }));
    } catch (DataAccessException e) {
      // Another instance may have made them at the same moment.
      if (!hasTables()) {
        throw e;
      }
    }
  }

  private boolean hasTables() {
    try {
      alone.executeWithoutResult(
          status -> jdbc.execute("SELECT 1 FROM waybill_inbox, waybill_inbox_layout WHERE 1 = 0"));
      return true;
    } catch (DataAccessException e) {
      return false;
    }
  }

  /** Text that every database keeps exactly. Stored keys depend on each detail of this. */
  private static String keyPart(String text) {
    if (text.length() <= 255
        && !text.startsWith(HASHED)
        && text.chars().allMatch(c -> c > ' ' && c <= '~')) {
      return text;
    }
    try {
      return HASHED
          + HexFormat.of()
              .formatHex(MessageDigest.getInstance("SHA-256").digest(text.getBytes(UTF_8)));
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException(e);
    }
  }
}
