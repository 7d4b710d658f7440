package dev.firn.catalog.transaction;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.sql.Statement;
import java.time.Duration;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.jdbc.JdbcClientPool;
import org.apache.iceberg.jdbc.UncheckedInterruptedException;
import org.apache.iceberg.jdbc.UncheckedSQLException;

/**
 * Moves the pointers of several tables of Iceberg's JDBC catalog in one database transaction, with
 * the statement that the catalog uses for one. The transaction touches no file, so its locks are
 * brief, and they keep out only writers.
 */
public final class JdbcTransactions implements CatalogTransactions {
  private static final String SWAP =
      "UPDATE iceberg_tables SET metadata_location = ?, previous_metadata_location = ? WHERE"
          + " catalog_name = ? AND table_namespace = ? AND table_name = ? AND metadata_location ="
          + " ?";

  /** Otherwise a client that freezes or vanishes would keep its successor from the tables. */
  private static final String LIMIT_IDLE_TIME =
      "SET LOCAL idle_in_transaction_session_timeout = '10s'";

  private static final String QUERY_CANCELED = "57014";
  private static final int UNLIMITED = 0;

  private final JdbcClientPool connections;
  private final String catalogName;
  private final UnaryOperator<RuntimeException> translate;

  /**
   * @param translate explains a failure of the database
   */
  public JdbcTransactions(
      JdbcClientPool connections, String catalogName, UnaryOperator<RuntimeException> translate) {
    this.connections = connections;
    this.catalogName = catalogName;
    this.translate = translate;
  }

  @Override
  public TransactionResult commit(List<StagedChange> changes, Duration timeout) {
    // In one order, so that two pipelines that share tables do not deadlock.
    List<StagedChange> ordered =
        changes.stream().sorted(Comparator.comparing(each -> each.table().toString())).toList();
    long seconds = Math.max(1, timeout.toSeconds());
    AtomicInteger attempts = new AtomicInteger();
    try {
      TransactionResult result =
          connections.run(
              connection -> {
                attempts.incrementAndGet();
                return swap(
                    connection, ordered, seconds > Integer.MAX_VALUE ? UNLIMITED : (int) seconds);
              });
      // The pool tries again when a connection breaks. The locks may then be those of its earlier
      // attempt, whose commit is still under way.
      return attempts.get() > 1 && !result.stalled().isEmpty()
          ? new TransactionResult(
              TransactionResult.Answer.UNKNOWN, result.failure(), result.stalled())
          : result;
    } catch (SQLException e) {
      return unknown(new UncheckedSQLException(e, "The catalog's database failed"));
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return unknown(new UncheckedInterruptedException(e, "Interrupted during a commit"));
    } catch (RuntimeException e) {
      return unknown(e);
    }
  }

  @Override
  public void commitAlone(StagedChange change) {
    RuntimeException failure = commit(List.of(change), NO_TIMEOUT).failure();
    if (failure != null) {
      throw failure;
    }
    change.operations().refresh();
  }

  private TransactionResult swap(Connection connection, List<StagedChange> changes, int seconds)
      throws SQLException {
    String database = connection.getMetaData().getDatabaseProductName();
    if (!database.equals("PostgreSQL")) {
      // SQLite locks the whole file, so no one table is ever the cause of a wait.
      int limit = database.equals("SQLite") ? UNLIMITED : seconds;
      return inTransaction(connection, () -> updateEach(connection, changes, limit));
    }
    try {
      return inTransaction(
          connection,
          () -> {
            limitIdleTime(connection);
            return updateInBatch(connection, changes, seconds);
          });
    } catch (SQLException e) {
      if (seconds == UNLIMITED || !isTimeout(e)) {
        throw e;
      }
      // A batch does not tell which row it has waited for.
      return inTransaction(
          connection,
          () -> {
            limitIdleTime(connection);
            return updateEach(connection, changes, 1);
          });
    }
  }

  private interface Updates {
    TransactionResult run() throws SQLException;
  }

  private static TransactionResult inTransaction(Connection connection, Updates updates)
      throws SQLException {
    boolean committed = false;
    connection.setAutoCommit(false);
    try {
      TransactionResult result = updates.run();
      if (result.answer() == TransactionResult.Answer.COMMITTED) {
        connection.commit();
        committed = true;
      }
      return result;
    } finally {
      try {
        if (!committed) {
          connection.rollback();
        }
        connection.setAutoCommit(true);
      } catch (SQLException broken) {
        // The pool's next user must not find half a transaction, and commit it.
        connection.close();
      }
    }
  }

  private TransactionResult updateEach(
      Connection connection, List<StagedChange> changes, int seconds) throws SQLException {
    try (PreparedStatement update = connection.prepareStatement(SWAP)) {
      update.setQueryTimeout(seconds);
      for (StagedChange change : changes) {
        bind(update, change);
        try {
          if (update.executeUpdate() != 1) {
            return conflict();
          }
        } catch (SQLException e) {
          if (seconds == UNLIMITED || !isTimeout(e)) {
            throw e;
          }
          return new TransactionResult(
              TransactionResult.Answer.REFUSED,
              new CommitFailedException("The catalog's row of %s is locked", change.table()),
              Set.of(change.table()));
        }
      }
      return TransactionResult.COMMITTED;
    }
  }

  /** One round trip for all. Other drivers may not count the rows of each statement in a batch. */
  private TransactionResult updateInBatch(
      Connection connection, List<StagedChange> changes, int seconds) throws SQLException {
    try (PreparedStatement update = connection.prepareStatement(SWAP)) {
      update.setQueryTimeout(seconds);
      for (StagedChange change : changes) {
        bind(update, change);
        update.addBatch();
      }
      return Arrays.stream(update.executeBatch()).allMatch(rows -> rows == 1)
          ? TransactionResult.COMMITTED
          : conflict();
    }
  }

  private void bind(PreparedStatement update, StagedChange change) throws SQLException {
    update.setString(1, change.metadataLocation());
    update.setString(2, change.base().metadataFileLocation());
    update.setString(3, catalogName);
    update.setString(4, String.join(".", change.table().namespace().levels()));
    update.setString(5, change.table().name());
    update.setString(6, change.base().metadataFileLocation());
  }

  private static void limitIdleTime(Connection connection) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.execute(LIMIT_IDLE_TIME);
    }
  }

  private static boolean isTimeout(SQLException failure) {
    return failure instanceof SQLTimeoutException || QUERY_CANCELED.equals(failure.getSQLState());
  }

  private static TransactionResult conflict() {
    return TransactionResult.refused(new CommitFailedException("A table has changed"));
  }

  private TransactionResult unknown(RuntimeException failure) {
    return TransactionResult.unknown(translate.apply(failure));
  }
}
