package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.Lake;
import dev.firn.catalog.address.OpenLake;
import dev.firn.catalog.remote.RemoteLake;
import dev.firn.catalog.transaction.CatalogTransactions;
import dev.firn.catalog.transaction.StagedChange;
import dev.firn.catalog.transaction.TransactionResult;
import dev.firn.catalog.transaction.TransactionResult.Answer;
import dev.firn.servers.LocalMySql;
import dev.firn.source.support.Polling;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What the databases of a JDBC catalog do with a transaction of two tables, without a pipeline. */
class JdbcTransactionsTest {
  private static final TableIdentifier A = TableIdentifier.of("db", "a");
  private static final TableIdentifier B = TableIdentifier.of("db", "b");
  private static final Duration SECOND = Duration.ofSeconds(1);

  @TempDir Path folder;
  @AutoClose private Lake lake;
  private CatalogTransactions transactions;

  @Test
  void mySqlChangesAllTablesOrNone() throws SQLException {
    LocalMySql server = SharedServers.mysql(LocalMySql.Flavor.MYSQL);
    server.createDatabase("iceberg_catalog");
    open(
        Map.of(
            "uri",
            "jdbc:mariadb://127.0.0.1:%d/iceberg_catalog".formatted(server.port()),
            "jdbc.user",
            "root"));

    List<StagedChange> outdated = stageBoth();
    lake.catalog().loadTable(B).updateProperties().set("other", "writer").commit();
    assertThat(transactions.commit(outdated, SECOND).answer()).isEqualTo(Answer.REFUSED);
    assertThat(hasLanded(A)).isFalse();

    List<StagedChange> changes = stageBoth();
    try (Connection other = server.connect("iceberg_catalog");
        Statement statement = other.createStatement()) {
      other.setAutoCommit(false);
      statement.execute(
          "SELECT * FROM iceberg_tables WHERE catalog_name = 'firn' AND table_namespace = 'db'"
              + " AND table_name = 'b' FOR UPDATE");
      assertThat(transactions.commit(changes, SECOND).stalled()).containsExactly(B);
      assertThat(hasLanded(A)).isFalse();
      other.rollback();
    }

    assertThat(transactions.commit(changes, CatalogTransactions.NO_TIMEOUT))
        .isEqualTo(TransactionResult.COMMITTED);
    assertThat(hasLanded(A) && hasLanded(B)).isTrue();
  }

  /**
   * The pool gives up on a connection whose commit waits, as for a synchronous standby. It sends
   * the transaction again, which then finds the rows locked by the first.
   */
  @Test
  void aTransactionThatWaitsForItsOwnEarlierCommitIsNotRefused() throws SQLException {
    try (PostgresTestDatabase database =
            new PostgresTestDatabase(SharedServers.postgres(), "UTF8");
        Connection other = database.connect();
        Statement statement = other.createStatement()) {
      open(
          Map.of(
              "uri",
              "jdbc:postgresql://127.0.0.1:" + database.server().port() + "/" + database.name(),
              "jdbc.user",
              "postgres",
              "jdbc.socketTimeout",
              "2"));
      statement.execute(
          """
          CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            ASSERT current_setting('idle_in_transaction_session_timeout') = '10s';
            PERFORM pg_advisory_xact_lock(1);
            RETURN NULL;
          END $$;
          CREATE CONSTRAINT TRIGGER hold AFTER UPDATE ON iceberg_tables INITIALLY DEFERRED
          FOR EACH ROW EXECUTE FUNCTION hold();
          SELECT pg_advisory_lock(1)\
          """);

      TransactionResult result = transactions.commit(stageBoth(), SECOND);

      assertThat(hasLanded(A)).isFalse();
      statement.execute("SELECT pg_advisory_unlock(1)");
      assertThat(Polling.until(() -> hasLanded(A), Duration.ofMinutes(1), Duration.ofMillis(20)))
          .as("it lands after all")
          .isTrue();
      assertThat(result.answer()).isEqualTo(Answer.UNKNOWN);
    }
  }

  private void open(Map<String, String> database) {
    Map<String, String> properties = new HashMap<>(database);
    properties.put("type", "jdbc");
    properties.put("warehouse", "file://" + folder);
    lake = new RemoteLake(properties).open();
    transactions = OpenLake.transactionsOf(lake).orElseThrow();
    Schema schema = new Schema(Types.NestedField.required(1, "id", Types.LongType.get()));
    lake.namespaces().createNamespace(A.namespace());
    lake.catalog().createTable(A, schema);
    lake.catalog().createTable(B, schema);
  }

  private List<StagedChange> stageBoth() {
    return List.of(stage(A), stage(B));
  }

  private StagedChange stage(TableIdentifier id) {
    TableOperations operations = ((HasTableOperations) lake.catalog().loadTable(id)).operations();
    TableMetadata base = operations.current();
    TableMetadata next =
        TableMetadata.buildFrom(base).setProperties(Map.of("landed", "yes")).build();
    return transactions.stage(id, operations, base, next);
  }

  private boolean hasLanded(TableIdentifier id) {
    return lake.catalog().loadTable(id).properties().containsKey("landed");
  }
}
