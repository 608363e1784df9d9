package waybill.spring;

import java.sql.SQLException;
import java.util.Set;
import java.util.regex.Pattern;
import org.springframework.jdbc.CannotGetJdbcConnectionException;
import org.springframework.transaction.CannotCreateTransactionException;
import org.springframework.transaction.TransactionSystemException;

/** Tells a database's passing trouble, which should cost no attempt, from a message's own fault. */
final class Outages {
  // A lost connection, a deadlock, a shutdown, too many connections, a lock or idle time-out, a
  // read-only server.
  private static final Pattern STATES =
      Pattern.compile("08[0S]..|40001|40P01|57P0.|53300|55P03|25P03|25006");
  // MySQL's lock time-out, read-only server and killed connection, which have no state of their
  // own.
  private static final Set<Integer> MYSQL_CODES = Set.of(1205, 1290, 1836, 1927);
  private static final int SQLITE_BUSY = 5;

  private Outages() {}

  /** False if the listener has said itself what should become of the message. */
  static boolean explain(Throwable failure) {
    return Causes.verdict(failure).isEmpty()
        && Causes.of(failure).stream().anyMatch(Outages::isOutage);
  }

  private static boolean isOutage(Throwable cause) {
    if (cause instanceof SQLException error) {
      return error.getSQLState() == null
          ? error.getErrorCode() == SQLITE_BUSY
          : STATES.matcher(error.getSQLState()).matches()
              || MYSQL_CODES.contains(error.getErrorCode());
    }
    // The rollback fails too on a lost connection, and hides the first exception.
    if (cause instanceof TransactionSystemException rollback
        && rollback.getApplicationException() != null) {
      return explain(rollback.getApplicationException());
    }
    return cause instanceof CannotCreateTransactionException
        || cause instanceof CannotGetJdbcConnectionException;
  }
}
