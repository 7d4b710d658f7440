package dev.firn.query;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.engine.plan.StagedCopy;
import dev.firn.servers.LocalPostgres;
import dev.firn.source.CheckFinding;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("other-servers")
class FailoverTest extends OnBothReaders {
  private static final String ROWS = "SELECT id FROM orders ORDER BY id";
  private static final String RANGE_BYTES = "firn.copy.range-bytes";
  private static final String GROW_LOG = "UPDATE orders SET id = id; SELECT pg_switch_wal();";

  private LocalPostgres primary;
  private LocalPostgres standby;
  private PostgresPipeline pipeline;

  @BeforeEach
  void startCluster() {
    primary = LocalPostgres.builder().release("18.6").start();
    standby = primary.startStandby();
    pipeline = new PostgresPipeline(primary).settings("commit: {interval: 200ms}");
    pipeline.url(
        "postgresql://postgres@127.0.0.1:%d,127.0.0.1:%d/%s"
            .formatted(standby.port(), primary.port(), pipeline.name()));
    pipeline.sql("CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1)");
    pipeline.sync();
  }

  @AfterEach
  void stopCluster() throws SQLException {
    try (LocalPostgres first = primary;
        LocalPostgres unused = standby) {
      first.restart();
      pipeline.close();
    }
  }

  @Test
  void theServiceWaitsForItsStandbyAndFollowsASwitchover() {
    // A copy of a slot is no failover slot, like one of an earlier release.
    pipeline.sql(
        """
        SELECT pg_copy_logical_replication_slot(%1$s, 'old'); SELECT pg_drop_replication_slot(%1$s);
        SELECT pg_copy_logical_replication_slot('old', %1$s); SELECT pg_drop_replication_slot('old')
        """
            .formatted(TransferWorkload.slot(pipeline)));
    assertThat(failoverFindings().toString())
        .contains(
            "until firn_",
            "sync_replication_slots = on",
            "primary_slot_name",
            "synchronized_standby_slots");
    synchronizeSlot();
    configure(primary, "synchronized_standby_slots = 'standby'");
    Await.until(
        "check is content",
        () -> failoverFindings().stream().allMatch(one -> one.level() == CheckFinding.Level.OK));

    try (BackgroundRun service = pipeline.run()) {
      standby.stop(Await.TIMEOUT);
      pipeline.sql("INSERT INTO orders VALUES (2)");
      service.await(
          "it says why it waits", () -> pipeline.log().contains("has no standby connected"));
      assertThat(TransferWorkload.rows(pipeline, "orders")).isOne();
      standby.restart();
      service.await("it goes on", () -> TransferWorkload.rows(pipeline, "orders") == 2);

      pipeline.sql("INSERT INTO orders VALUES (3)");
      assertThat(primary.stop(Await.TIMEOUT)).isTrue();
      onStandby("SELECT pg_promote(); INSERT INTO orders VALUES (4)");
      service.await("it follows", () -> TransferWorkload.rows(pipeline, "orders") == 4);
    }
    assertEqualToNewPrimary();
    assertThat(pipeline.lake().copies("orders")).isOne();
  }

  @Test
  void theServiceFollowsTwoFailoversInARowOverTls() throws IOException {
    try (LocalPostgres third = primary.startStandby()) {
      // A copy of the primary's files has its slot too.
      on(third, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots;");
      List<LocalPostgres> servers = List.of(third, standby, primary);
      Path roots = pipeline.folder().resolve("roots.crt");
      Files.writeString(
          roots, servers.stream().map(FailoverTest::requireTls).collect(joining("\n")));
      pipeline.url(
          "postgresql://firn@%s/%s?sslmode=verify-full&sslrootcert=%s"
              .formatted(
                  servers.stream().map(one -> "127.0.0.1:" + one.port()).collect(joining(",")),
                  pipeline.name(),
                  roots));
      // As on a managed service that keeps these to itself.
      pipeline.sql(
          """
          CREATE ROLE firn LOGIN REPLICATION; ALTER TABLE orders OWNER TO firn;
          GRANT CREATE ON DATABASE %1$s TO firn; ALTER PUBLICATION firn_%1$s OWNER TO firn;
          REVOKE ALL ON FUNCTION pg_control_system, pg_control_checkpoint, pg_control_recovery FROM PUBLIC
          """
              .formatted(pipeline.name()));

      try (BackgroundRun service = pipeline.run()) {
        switchOver(service, primary, standby, 2);
        configure(
            third,
            "primary_conninfo = 'host=127.0.0.1 port=%d user=postgres dbname=postgres'"
                .formatted(standby.port()));
        switchOver(service, standby, third, 4);
      }

      assertThat(pipeline.lake().query(ROWS)).hasSize(5).isEqualTo(on(third, ROWS));
      assertThat(pipeline.lake().copies("orders")).isOne();
      assertThat(pipeline.engine().check()).noneMatch(CheckFinding::isFailure);
    }
  }

  @Test
  void aSyncThatIsHeldBackEndsWithTheReason() {
    configure(primary, "synchronized_standby_slots = 'gone'");
    pipeline.sql("INSERT INTO orders VALUES (2)");

    FirnProcess sync = pipeline.start(List.of("-Dfirn.stall-millis=6000"), Map.of(), "sync");

    assertThat(sync.assertExits(1).err())
        .contains("slot gone", "synchronized_standby_slots", "Nothing is lost")
        .doesNotContain("no progress");
  }

  @Test
  void aSlotThatIsBehindIsNoGapAlsoAfterACrashPastTheFork() {
    synchronizeSlot();
    configure(standby, "sync_replication_slots = off");
    pipeline.step("INSERT INTO orders VALUES (2)");
    primary.stop(Await.TIMEOUT);
    onStandby("SELECT pg_promote(); INSERT INTO orders VALUES (3)");

    syncWithoutCheckpoint(3);
    pipeline.sync();

    assertEqualToNewPrimary();
    assertThat(pipeline.lake().copies("orders")).isOne();
  }

  @Test
  void changesThatTheNewPrimaryLacksAreAGapHoweverFarItsLogHasGrown() {
    synchronizeSlot();
    standby.stop(Await.TIMEOUT);
    pipeline.step("INSERT INTO orders VALUES (2)");
    failOver();
    onStandby(GROW_LOG.repeat(2));

    assertIsGap("lacks changes that the lake has");
    assertThat(pipeline.engine().status().problems())
        .anyMatch(text -> text.contains("failed over"));

    pipeline.engine().recopyAll();
    assertEqualToNewPrimary();
  }

  @Test
  void aTableAheadOfTheCheckpointIsAGapAndIsNotFollowedAfterABrokenRecopy() {
    synchronizeSlot();
    stopStandbyOnceCaughtUp();
    pipeline.sql(GROW_LOG.repeat(2) + "INSERT INTO orders VALUES (2)");
    syncWithoutCheckpoint(2);
    failOver();

    assertIsGap("orders has");

    AtomicBoolean restarted = new AtomicBoolean();
    FaultyLake lake =
        new FaultyLake(pipeline)
            .onCommit(
                (table, commit) -> {
                  failIf(name -> restarted.get(), table, commit);
                  restarted.set(table.startsWith("checkpoint"));
                });
    assertThatThrownBy(lake.engine()::recopyAll).isInstanceOf(FirnException.OutsideFailure.class);
    onStandby("INSERT INTO orders VALUES (3);" + GROW_LOG.repeat(4));
    pipeline.sync();
    assertEqualToNewPrimary();
  }

  @Test
  void anUnfinishedCopyThatHasReadLostChangesStartsOver() {
    synchronizeSlot();
    pipeline.sql(
        "CREATE TABLE big (id int PRIMARY KEY, v int); INSERT INTO big SELECT g, 0 FROM"
            + " generate_series(1, 20000) g; ANALYZE big");
    System.setProperty(RANGE_BYTES, "50000");
    try {
      stageTwoRanges();
      stopStandbyOnceCaughtUp();
      pipeline.sql("UPDATE big SET v = 1");
      stageTwoRanges();
    } finally {
      System.clearProperty(RANGE_BYTES);
    }
    failOver();

    pipeline.sync();

    assertThat(pipeline.lake().query("SELECT count(*) FROM big WHERE v = 0"))
        .containsExactly("20000");
  }

  @Test
  void aStandbyWithoutTheSlotIsAGapThatSaysSo() {
    primary.stop(Await.TIMEOUT);
    onStandby("SELECT pg_promote()");

    assertIsGap("no synchronized copy of the pipeline's replication slot");
  }

  private void synchronizeSlot() {
    pipeline.sql("SELECT pg_create_physical_replication_slot('standby', true)");
    configure(standby, "primary_slot_name = 'standby'");
    configure(standby, "sync_replication_slots = on");
    Await.until(
        "the standby has the slot",
        () -> {
          pipeline.sql("SELECT pg_log_standby_snapshot()");
          pipeline.sync();
          return !onStandby("SELECT 1 FROM pg_replication_slots WHERE synced AND NOT temporary")
              .isEmpty();
        });
  }

  /** Inserts a row on each side of the switchover, and waits until the lake has both. */
  private void switchOver(BackgroundRun service, LocalPostgres from, LocalPostgres to, int id) {
    on(from, "SELECT pg_create_physical_replication_slot('next', true)");
    configure(to, "primary_slot_name = 'next'");
    configure(to, "sync_replication_slots = on");
    service.await(
        "the standby has the slot",
        () -> {
          on(from, "UPDATE orders SET id = 1 WHERE id = 1; SELECT pg_log_standby_snapshot()");
          return !on(to, "SELECT 1 FROM pg_replication_slots WHERE synced AND NOT temporary")
              .isEmpty();
        });
    on(from, "INSERT INTO orders VALUES (%d);".formatted(id));
    assertThat(from.stop(Await.TIMEOUT)).isTrue();
    on(to, "SELECT pg_promote(); INSERT INTO orders VALUES (%d)".formatted(id + 1));
    service.await("it follows", () -> TransferWorkload.rows(pipeline, "orders") == id + 1);
  }

  /** Returns the server's own certificate. The server makes the files, as it must own its key. */
  private static String requireTls(LocalPostgres server) {
    try (Connection connection = server.connect("postgres")) {
      PostgresTestDatabase.execute(
          connection,
          """
          COPY (SELECT WHERE false) TO PROGRAM 'openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=db%d -addext subjectAltName=IP:127.0.0.1 -keyout server.key -out server.crt';
          COPY (VALUES ('hostssl all firn 127.0.0.1/32 trust'), ('host all,replication postgres 127.0.0.1/32 trust')) TO PROGRAM 'cat > pg_hba.conf';
          ALTER SYSTEM SET ssl = on
          """
              .formatted(server.port()));
      String certificate = JdbcRows.lines(connection, "SELECT pg_read_file('server.crt')").get(0);
      server.restart();
      return certificate;
    } catch (SQLException e) {
      throw new IllegalStateException(e);
    }
  }

  private void stopStandbyOnceCaughtUp() {
    String end = pipeline.source().value("SELECT pg_current_wal_lsn()::text");
    Await.until(
        "the standby has caught up",
        () -> onStandby("SELECT pg_last_wal_replay_lsn() >= '" + end + "'").contains("true"));
    standby.stop(Await.TIMEOUT);
  }

  /** Runs a sync in which the lake takes two commits of a staged copy, and nothing else. */
  private void stageTwoRanges() {
    AtomicInteger staged = new AtomicInteger();
    FaultyLake lake =
        new FaultyLake(pipeline)
            .onCommit(
                (table, commit) -> {
                  // A new table is registered in the checkpoint table before it is created.
                  if (!pipeline
                      .lake()
                      .open()
                      .catalog()
                      .tableExists(TableIdentifier.of("public", "big"))) {
                    commit.run();
                    return;
                  }
                  if (!table.equals("big")) {
                    Await.until("two ranges are staged", () -> staged.get() >= 2);
                  }
                  failIf(name -> staged.get() >= 2, table, commit);
                  Table big = pipeline.lake().table("big");
                  if (StagedCopy.of(big, pipeline.name()).isPresent()) {
                    staged.incrementAndGet();
                  }
                });
    assertThatThrownBy(lake.engine()::sync).isInstanceOf(FirnException.OutsideFailure.class);
  }

  /** The standby is down, and never gets what the primary has written since. */
  private void failOver() {
    primary.stop(Await.TIMEOUT);
    standby.restart();
    onStandby("SELECT pg_promote()");
  }

  /** Fails the sync at the checkpoint that would follow the table's commit. */
  private void syncWithoutCheckpoint(int rows) {
    FaultyLake lake =
        new FaultyLake(pipeline)
            .onCommit(
                (table, commit) ->
                    failIf(
                        name ->
                            name.startsWith("checkpoint")
                                && TransferWorkload.rows(pipeline, "orders") == rows,
                        table,
                        commit));
    assertThatThrownBy(lake.engine()::sync).isInstanceOf(FirnException.OutsideFailure.class);
  }

  private static void failIf(Predicate<String> chosen, String subject, Runnable step) {
    if (chosen.test(subject)) {
      throw new UncheckedIOException(new IOException("Input/output error"));
    }
    step.run();
  }

  private void assertIsGap(String cause) {
    assertThatThrownBy(pipeline.engine()::sync)
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContainingAll("gap", "failed over", cause, "firn recopy --all");
  }

  private void assertEqualToNewPrimary() {
    assertThat(pipeline.lake().query(ROWS)).isEqualTo(onStandby(ROWS));
  }

  private List<CheckFinding> failoverFindings() {
    return pipeline.engine().check().stream()
        .filter(finding -> finding.subject().equals("failover"))
        .toList();
  }

  private static void configure(LocalPostgres server, String setting) {
    try (Connection connection = server.connect("postgres")) {
      PostgresTestDatabase.execute(
          connection, "ALTER SYSTEM SET " + setting + "; SELECT pg_reload_conf()");
    } catch (SQLException e) {
      throw new IllegalStateException(e);
    }
  }

  private List<String> onStandby(String sql) {
    return on(standby, sql);
  }

  /** Runs a script, or returns the rows of a single query. */
  private List<String> on(LocalPostgres server, String sql) {
    try (Connection connection = server.connect(pipeline.name())) {
      if (sql.contains(";")) {
        PostgresTestDatabase.execute(connection, sql);
        return List.of();
      }
      return JdbcRows.lines(connection, sql);
    } catch (SQLException e) {
      throw new IllegalStateException(e);
    }
  }
}
