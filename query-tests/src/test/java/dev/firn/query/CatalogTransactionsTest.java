package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.address.OpenLake;
import dev.firn.catalog.transaction.CatalogTransactions;
import dev.firn.catalog.transaction.StagedChange;
import dev.firn.catalog.transaction.TransactionResult;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.feed.TableRows;
import dev.firn.servers.TcpRelay;
import java.io.IOException;
import java.net.URI;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiFunction;
import org.apache.iceberg.GenericStatisticsFile;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.CommitStateUnknownException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * The tables {@code a} and {@code b} get a row in each source transaction, and real catalogs have
 * to change them together. They have no key, so a change that lands twice shows.
 */
class CatalogTransactionsTest {
  private static final String TIMEOUT = "firn.commit.min-timeout-ms";
  private static final String TRANSACTION = "POST v1/transactions/commit";

  /** Stands between the engine and a transaction, which it may send, alter or hold back. */
  private interface Hook extends BiFunction<List<StagedChange>, Sender, TransactionResult> {}

  private interface Sender {
    TransactionResult send(List<StagedChange> changes);
  }

  /** Ends a command where it stands. */
  private static final class Killed extends Error {
    private static final long serialVersionUID = 1L;
  }

  private static final Hook PASS = (changes, real) -> real.send(changes);

  @AutoClose private CatalogKind.Deployment site;
  private PostgresPipeline pipeline;
  private final List<List<StagedChange>> sent = new CopyOnWriteArrayList<>();
  private int rows;

  @AfterEach
  void restoreTimeout() {
    System.clearProperty(TIMEOUT);
  }

  @ParameterizedTest
  @EnumSource(names = {"SQLITE", "POSTGRES", "REST"})
  void tablesChangeTogetherWhateverBecomesOfTheTransaction(CatalogKind kind) throws SQLException {
    open(kind);
    boolean withCheckpoint = kind != CatalogKind.REST;

    // Another engine gets in on the table that is swapped last.
    write();
    engine(
            (changes, real) -> {
              if (sent.size() == 1) {
                pipeline.lake().table("b").newFastAppend().commit();
              }
              TransactionResult result = real.send(changes);
              boolean landed = sent.size() > 1;
              assertRows(landed ? 1 : 0);
              assertThat(isCheckpointed("a")).isEqualTo(withCheckpoint || !landed);
              return result;
            })
        .sync();
    assertThat(sent).hasSize(2).allMatch(changes -> changes.size() == (withCheckpoint ? 3 : 2));
    assertThat(sent.get(1).get(0)).as("a's commit is not made again").isSameAs(sent.get(0).get(0));
    assertCaughtUp();

    // The reply is lost.
    write();
    engine(
            (changes, real) -> {
              real.send(changes);
              return noReply();
            })
        .sync();
    assertThat(sent).hasSize(1);
    assertCaughtUp();

    // The request is lost, and arrives after the command has ended.
    write();
    IngestEngine unheard = engine((changes, real) -> noReply());
    if (kind == CatalogKind.REST) {
      unheard.sync();
      assertCaughtUp();
    } else {
      assertThatThrownBy(unheard::sync)
          .isInstanceOf(FirnException.OutsideFailure.class)
          .hasMessageContaining("did not confirm");
      assertRows(rows - 1);
    }
    deliverLate();

    // It is killed with all staged, and then once more just after the transaction.
    write();
    for (boolean after : new boolean[] {false, true}) {
      Hook kill =
          (changes, real) -> {
            if (after) {
              real.send(changes);
            }
            throw new Killed();
          };
      assertThatThrownBy(engine(kill)::sync).isInstanceOf(Killed.class);
      assertRows(after ? rows : rows - 1);
    }

    if (withCheckpoint) {
      write();
      failBetweenTheTables(kind);
    }
    pipeline.sync();
    assertCaughtUp();
  }

  @Test
  void aLockedRowOfTheCatalogHoldsBackOnlyItsTable() throws SQLException {
    open(CatalogKind.POSTGRES);
    System.setProperty(TIMEOUT, "1000");
    pipeline.settings("commit: {interval: 50ms}");
    try (BackgroundRun service = pipeline.run();
        Connection other = site.database.connect();
        Statement statement = other.createStatement()) {
      other.setAutoCommit(false);
      statement.execute("SELECT * FROM iceberg_tables WHERE table_name = 'b' FOR UPDATE");
      write();
      service.await("a goes on", () -> count("a") == 1 && isCheckpointed("a"));
      assertThat(count("b")).isZero();

      other.rollback();
      service.await("b is back", () -> count("b") == 1 && isCheckpointed("b"));
    }
  }

  @Test
  void aRestServerThatFailsTransactionsStillGetsEveryChangeOnce() {
    open(CatalogKind.REST);

    // One error is no reason to part the tables.
    AtomicInteger errors = new AtomicInteger(1);
    site.rest.failBefore(
        request -> request.equals(TRANSACTION) && errors.getAndDecrement() > 0 ? 500 : 0);
    assertThat(commitsOfASync()).containsExactly(TRANSACTION, TRANSACTION);

    // It keeps no statistics, which come with the commit that completes a copy.
    site.rest.refuseStatistics(501);
    write();
    engine(
            (changes, real) -> {
              TransactionResult result =
                  real.send(changes.stream().map(CatalogTransactionsTest::withStatistics).toList());
              assertRows(rows);
              return result;
            })
        .sync();
    site.rest.refuseStatistics(0);

    // It skips a table that has changed, and says yes.
    write();
    engine(
            (changes, real) -> {
              pipeline.lake().table("b").newFastAppend().commit();
              return real.send(changes.subList(0, 1));
            })
        .sync();
    assertCaughtUp();

    // A refusal after a lost transaction proves nothing, so the files have to stay for that.
    site.rest.failBefore(
        request -> request.matches("POST .*/(a|b)") ? 409 : request.equals(TRANSACTION) ? 504 : 0);
    write();
    assertThatThrownBy(engine(PASS)::sync).hasMessageContaining("did not confirm");
    site.rest.failBefore(request -> 0);
    deliverLate();

    // It fails whatever has b in it.
    site.rest.failBefore(request -> request.matches("POST .*/(b|commit)") ? 403 : 0);
    write();
    assertThat(pipeline.syncExpectingParked("public.b")).contains("Forbidden");
    assertThat(count("a")).isEqualTo(rows);

    // It lists the endpoint and refuses it, or this many tables. A service stops asking.
    site.rest.failBefore(request -> request.equals(TRANSACTION) ? 413 : 0);
    pipeline.settings("commit: {interval: 50ms}\nmaintenance: {enabled: false}");
    try (BackgroundRun service = new BackgroundRun(engine(PASS))) {
      for (int round = 0; round < 5; round++) {
        write();
        service.await("both have it", () -> count("a") == rows && count("b") == rows);
      }
    }
    assertThat(sent).hasSize(3);

    // It has not implemented the endpoint, so it is asked only once.
    pipeline.settings("commit: {interval: 1h}\nmaintenance: {enabled: false}");
    site.rest.failBefore(request -> request.equals(TRANSACTION) ? 501 : 0);
    assertThat(commitsOfASync()).hasSize(3).containsOnlyOnce(TRANSACTION);

    // A gateway takes the token for everything else.
    site.rest.failBefore(request -> request.equals(TRANSACTION) ? 401 : 0);
    assertThat(commitsOfASync()).hasSize(4);

    site.rest.hideTransactions();
    assertThat(commitsOfASync()).hasSize(2).doesNotContain(TRANSACTION);
  }

  @Test
  void aRestServerThatCutsOffEveryTransactionGetsTheTablesOneByOne() throws IOException {
    open(CatalogKind.REST);
    site.rest.failBefore(request -> request.equals(TRANSACTION) ? 408 : 0);
    assertThat(commitsOfASync()).hasSize(4).startsWith(TRANSACTION, TRANSACTION);

    try (TcpRelay gateway = new TcpRelay(URI.create(site.rest.uri()).getPort())) {
      gateway.listen(
          request -> {
            if (request.startsWith("POST /v1/transactions/commit")) {
              throw new IllegalStateException("The relay closes this connection");
            }
          });
      site.with(Map.of("uri", "http://127.0.0.1:" + gateway.port()));
      assertThat(commitsOfASync()).hasSize(2).doesNotContain(TRANSACTION);
    }
  }

  @Test
  void aRestTransactionThatHangsHoldsNothingBackAndDoesNoHarmWhenItArrives() {
    open(CatalogKind.REST);
    System.setProperty(TIMEOUT, "500");
    pipeline.settings("commit: {interval: 50ms}");
    CompletableFuture<Integer> release = new CompletableFuture<>();
    site.rest.failBefore(request -> request.equals(TRANSACTION) ? release.join() : 0);
    try (BackgroundRun service = pipeline.run()) {
      write();
      service.await("both have it", () -> count("a") == 1 && count("b") == 1);
      release.complete(0);
      write();
      service.await("both go on", () -> count("a") >= 2 && count("b") >= 2);
    } finally {
      release.complete(0);
    }
    assertRows(2);
  }

  private void open(CatalogKind kind) {
    site = kind.open();
    pipeline = site.pipeline;
    pipeline.settings("commit: {interval: 1h}\nmaintenance: {enabled: false}");
    pipeline.sql(
        """
        CREATE TABLE a (n int); ALTER TABLE a REPLICA IDENTITY FULL;
        CREATE TABLE b (n int); ALTER TABLE b REPLICA IDENTITY FULL
        """);
    pipeline.sync();
  }

  private void write() {
    pipeline.sql(
        "BEGIN; INSERT INTO a VALUES (%d); INSERT INTO b VALUES (%<d); COMMIT".formatted(++rows));
  }

  /** The database gives up once it has moved the other pointers. PostgreSQL ends the connection. */
  private void failBetweenTheTables(CatalogKind kind) throws SQLException {
    boolean sqlite = kind == CatalogKind.SQLITE;
    try (Connection catalog =
            sqlite
                ? DriverManager.getConnection(
                    "jdbc:sqlite:"
                        + pipeline.lake().folder().resolve("catalog.db")
                        + "?busy_timeout=30000")
                : site.database.connect();
        Statement statement = catalog.createStatement()) {
      statement.execute(
          sqlite
              ? """
              CREATE TRIGGER fail BEFORE UPDATE ON iceberg_tables WHEN old.table_name = 'b'
              BEGIN SELECT RAISE(FAIL, 'on cue'); END\
              """
              : """
              CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS
              'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(10); END';
              CREATE TRIGGER fail BEFORE UPDATE ON iceberg_tables FOR EACH ROW
              WHEN (old.table_name = 'b') EXECUTE FUNCTION fail()\
              """);
      assertThatThrownBy(pipeline::sync).isInstanceOf(FirnException.OutsideFailure.class);
      assertRows(rows - 1);
      assertThat(isCheckpointed("a")).isTrue();
      statement.execute(sqlite ? "DROP TRIGGER fail" : "DROP FUNCTION fail CASCADE");
    }
  }

  /** Lets the last command's first transaction arrive, and reads what it brings. */
  private void deliverLate() {
    OpenLake.transactionsOf(pipeline.lake().open())
        .orElseThrow()
        .commit(sent.get(0), CatalogTransactions.NO_TIMEOUT);
    assertRows(rows);
  }

  /** Syncs one more row, and returns the requests that were to change a or b. */
  private List<String> commitsOfASync() {
    write();
    site.rest.takeRequests();
    pipeline.sync();
    assertCaughtUp();
    return site.rest.takeRequests().stream()
        .filter(request -> request.matches("POST .*/(a|b|commit)"))
        .toList();
  }

  private void assertCaughtUp() {
    assertRows(rows);
    assertThat(isCheckpointed("a") && isCheckpointed("b")).isTrue();
  }

  private void assertRows(int expected) {
    assertThat(List.of(count("a"), count("b"))).containsOnly(expected);
  }

  private int count(String table) {
    List<Object> values = new ArrayList<>();
    TableRows.current(pipeline.lake().table(table)).forEachRow(row -> values.add(row.get(0)));
    assertThat(values).doesNotHaveDuplicates();
    return values.size();
  }

  /** Whether the checkpoint names the table's current snapshot. */
  private boolean isCheckpointed(String table) {
    Checkpoint last = CheckpointTable.last(pipeline.lake().open(), pipeline.name()).orElseThrow();
    long current = pipeline.lake().table(table).currentSnapshot().snapshotId();
    return last.tables().stream().anyMatch(entry -> entry.snapshotId().orElse(-1) == current);
  }

  private static StagedChange withStatistics(StagedChange change) {
    long head = change.next().currentSnapshot().snapshotId();
    TableMetadata next =
        TableMetadata.buildFrom(change.next())
            .setStatistics(new GenericStatisticsFile(head, "unused.stats", 0, 0, List.of()))
            .build();
    return new StagedChange(change.table(), change.operations(), change.base(), next, null);
  }

  private static TransactionResult noReply() {
    return TransactionResult.unknown(new CommitStateUnknownException(new IOException("no reply")));
  }

  private IngestEngine engine(Hook hook) {
    sent.clear();
    OpenLake lake = (OpenLake) pipeline.lake().open();
    CatalogTransactions hooked = new Hooked(lake.transactions().orElseThrow(), hook, sent);
    return new IngestEngine(
        PipelineFile.load(pipeline.file(), Map.of()),
        () ->
            new OpenLake(
                lake.catalog(), lake.namespaces(), () -> {}, lake.usage(), Optional.of(hooked)));
  }

  private record Hooked(CatalogTransactions real, Hook hook, List<List<StagedChange>> sent)
      implements CatalogTransactions {
    @Override
    public StagedChange stage(
        TableIdentifier table, TableOperations operations, TableMetadata base, TableMetadata next) {
      return real.stage(table, operations, base, next);
    }

    @Override
    public TransactionResult commit(List<StagedChange> changes, Duration timeout) {
      sent.add(changes);
      return hook.apply(changes, some -> real.commit(some, timeout));
    }

    @Override
    public void commitAlone(StagedChange change) {
      real.commitAlone(change);
    }

    @Override
    public boolean confirmsEveryChange() {
      return real.confirmsEveryChange();
    }

    @Override
    public boolean mayDropTransactions() {
      return real.mayDropTransactions();
    }

    @Override
    public boolean accepts(int tables) {
      return real.accepts(tables);
    }
  }
}
