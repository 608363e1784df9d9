package waybill.spring;

import java.sql.Connection;
import javax.sql.DataSource;
import org.springframework.jdbc.core.ConnectionCallback;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.IllegalTransactionStateException;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** The application's data source, whose dialect is found at the first use. */
final class Database {
  private final JdbcTemplate jdbc;
  private volatile Dialect dialect;

  Database(DataSource dataSource) {
    jdbc = new JdbcTemplate(dataSource);
  }

  JdbcTemplate jdbc() {
    return jdbc;
  }

  Dialect dialect() {
    if (dialect == null) {
      dialect =
          Dialect.of(onConnection(connection -> connection.getMetaData().getDatabaseProductName()));
    }
    return dialect;
  }

  <T> T onConnection(ConnectionCallback<T> work) {
    return jdbc.execute(work);
  }

  /** Throws unless what is written now commits with the thread's transaction, or not at all. */
  void requireTransaction(String user) {
    if (!TransactionSynchronizationManager.isActualTransactionActive()) {
      throw new IllegalTransactionStateException(
          user + " needs a transaction: call it from a @Transactional method");
    }
    if (TransactionSynchronizationManager.isCurrentTransactionReadOnly()) {
      throw new IllegalTransactionStateException(user + " cannot write in a read-only transaction");
    }
    if (onConnection(Connection::getAutoCommit)) {
      throw new IllegalTransactionStateException(
          user + " needs a transaction on the primary data source, and this one is on another");
    }
  }
}
