package waybill.spring;

import java.sql.Connection;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.jdbc.core.ConnectionCallback;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.IllegalTransactionStateException;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.support.ResourceTransactionManager;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.function.SingletonSupplier;

/** The application's data source, whose dialect is found at the first use. */
final class Database {
  private final JdbcTemplate jdbc;
  private final Enlistment enlistment;
  private final Supplier<Boolean> mayUseJta;
  private volatile Dialect dialect;

  Database(DataSource dataSource, ObjectProvider<PlatformTransactionManager> managers) {
    jdbc = new JdbcTemplate(dataSource);
    enlistment = new Enlistment(dataSource);
    mayUseJta =
        SingletonSupplier.of(
            () -> !managers.stream().allMatch(ResourceTransactionManager.class::isInstance));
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
    if (CommitMarks.transactionHasEnded()) {
      throw new IllegalTransactionStateException(
          user + " needs a transaction, and this one has ended: call it before the commit");
    }
    if (TransactionSynchronizationManager.isCurrentTransactionReadOnly()) {
      throw new IllegalTransactionStateException(user + " cannot write in a read-only transaction");
    }
    // A pool may hand out all connections without auto-commit, so only JTA is judged by that.
    if (!enlistment.isInTransaction()
        && (!mayUseJta.get() || onConnection(Connection::getAutoCommit))) {
      throw new IllegalTransactionStateException(
          user + " needs a transaction on the primary data source, and this one is on another");
    }
  }
}
