package waybill.spring;

import javax.sql.DataSource;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * Tells whether a transaction manager will commit the thread's connection to a data source. It is a
 * subclass only to reach the protected test for that, and begins no transaction.
 */
final class Enlistment extends DataSourceTransactionManager {
  Enlistment(DataSource dataSource) {
    super(dataSource);
  }

  boolean isInTransaction() {
    // JPA lends its connection unsynchronized. A JdbcTemplate synchronizes one that it opened.
    return isExistingTransaction(doGetTransaction())
        || TransactionSynchronizationManager.getResource(obtainDataSource())
                instanceof ConnectionHolder holder
            && !holder.isSynchronizedWithTransaction();
  }
}
