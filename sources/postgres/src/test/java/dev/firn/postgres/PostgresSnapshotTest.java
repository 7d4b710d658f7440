package dev.firn.postgres;

import static dev.firn.postgres.SourceFixture.await;
import static dev.firn.postgres.SourceFixture.sql;
import static dev.firn.postgres.SourceFixture.table;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.postgres.SourceFixture.Rows;
import dev.firn.servers.LocalPostgres;
import dev.firn.source.ChangeStream;
import dev.firn.source.SnapshotUnavailableException;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.table.SourceTable;
import java.sql.Connection;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Snapshots while transactions are open, and reads while DDL waits. */
@Tag("server")
@Timeout(value = 180, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class PostgresSnapshotTest {
  private static final String MAX_LOG_BYTES = "firn.snapshot.max-log-bytes";
  private static final String WAITING_COMMITS =
      " FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
  private static final String TABLES =
      """
      CREATE TABLE accounts (id int PRIMARY KEY, balance int);
      INSERT INTO accounts SELECT g, 100 FROM generate_series(1, 50) g;
      CREATE TABLE entries (id serial PRIMARY KEY)
      """;
  private static final String TRANSFER =
      """
      DO $$ DECLARE a int := 1 + floor(random() * 49); BEGIN
        UPDATE accounts SET balance = balance - 1 WHERE id = a;
        UPDATE accounts SET balance = balance + 1 WHERE id = a + 1;
        INSERT INTO entries DEFAULT VALUES;
      END $$
      """;

  @AutoClose private static LocalPostgres server;

  @AutoClose private final SourceFixture db = new SourceFixture(server, "UTF8");

  /** A commit that asks for the synchronous standby stays in the log, and is not visible. */
  @BeforeAll
  static void start() {
    server =
        LocalPostgres.builder()
            .setting("synchronous_standby_names", "absent")
            .setting("synchronous_commit", "local")
            .start();
  }

  /** Closing its connection does not end a waiting commit, and the next test's slot would wait. */
  @AfterEach
  void releaseCommits() {
    db.sql("SELECT pg_cancel_backend(pid)" + WAITING_COMMITS);
  }

  @Test
  void everySnapshotIsACutOfTheLogWhileTransactionsStayOpen() {
    db.sql(TABLES);
    Source source = db.connect();
    SourcePosition start = db.start(source);
    sql(db.session("postgres"), "BEGIN; SELECT txid_current()");
    db.begin("INSERT INTO entries VALUES (-1)");

    assertCutsUnderTransfers(db, source, start, 6);
  }

  @Test
  @Tag("other-servers")
  void soItIsOnAStandby() throws Exception {
    try (LocalPostgres primary =
            LocalPostgres.builder().majorVersion(18).setting("hot_standby_feedback", "on").start();
        LocalPostgres standby = primary.startStandby();
        SourceFixture shop = new SourceFixture(primary, "UTF8")) {
      shop.sql(TABLES + "; CREATE PUBLICATION given FOR TABLE accounts, entries");
      try (Connection replica = standby.connect("postgres")) {
        String end = shop.sql("SELECT pg_current_wal_insert_lsn()").get(0);
        await(
            "replay",
            () ->
                !sql(replica, "SELECT WHERE pg_last_wal_replay_lsn() >= '" + end + "'").isEmpty());
      }
      Source source = shop.connect(Map.of("url", standby.url(shop.name), "publication", "given"));
      CompletableFuture<SourcePosition> start = inBackground(() -> shop.start(source));
      await(
          "the slot",
          () -> !shop.sql("SELECT pg_log_standby_snapshot()").isEmpty() && start.isDone());
      shop.begin("INSERT INTO entries VALUES (-1)");

      assertCutsUnderTransfers(shop, source, start.join(), 12);
    }
  }

  @Test
  void aQuietDatabaseNeedsNoneOfItsBacklogAndABusyOneWaits() {
    db.sql(TABLES);
    Source source = db.connect();
    db.start(source);
    String pid =
        sql(db.session("postgres"), "SELECT pg_backend_pid(); BEGIN; SELECT txid_current()").get(0);
    db.sql("INSERT INTO entries VALUES (1)");
    System.setProperty(MAX_LOG_BYTES, "0");
    try {
      try (SourceSnapshot snapshot = openSoon(source)) {
        assertThat(db.copy(snapshot, table(source, "entries"))).containsExactly("1");
      }
      db.begin("LOCK TABLE accounts IN SHARE MODE");
      Connection busy = db.begin("INSERT INTO entries VALUES (2)");
      CompletableFuture<?> blocked = inBackground(() -> sql(busy, "DELETE FROM accounts"));
      await("a writer waits", () -> !db.sql("SELECT FROM pg_locks WHERE NOT granted").isEmpty());

      assertThatThrownBy(source::openSnapshot)
          .isInstanceOf(SnapshotUnavailableException.class)
          .hasMessageContaining("backend " + pid + " in the database postgres, open for");
      assertThat(blocked).isNotDone();
    } finally {
      System.clearProperty(MAX_LOG_BYTES);
    }
  }

  @Test
  void aCommitThatIsNotVisibleYetIsNeverLeftOut() {
    db.sql(TABLES);
    Source source = db.connect();
    db.start(source);
    Connection waiting = db.session(db.name);
    sql(waiting, "SET synchronous_commit = on");
    CompletableFuture<?> commit =
        inBackground(() -> sql(waiting, "INSERT INTO entries VALUES (1)"));
    await("the commit waits", () -> !db.sql("SELECT" + WAITING_COMMITS).isEmpty());
    db.sql("INSERT INTO entries VALUES (2)");

    assertThatThrownBy(source::openSnapshot).isInstanceOf(SnapshotUnavailableException.class);

    // Now the slot cannot show that commit.
    source.acknowledge(source.currentPosition());
    try (SourceSnapshot snapshot = source.openSnapshot()) {
      assertThat(db.copy(snapshot, table(source, "accounts"))).hasSize(50);
      assertThatThrownBy(() -> db.copy(snapshot, table(source, "entries")))
          .isInstanceOf(TableUnavailableException.class)
          .hasMessageContaining("synchronous standby");
    }
    releaseCommits();
    commit.join();
    try (SourceSnapshot snapshot = openSoon(source)) {
      assertThat(db.copy(snapshot, table(source, "entries"))).containsExactly("1", "2");
    }
  }

  @Test
  void onlyATableThatHasJustJoinedWaitsAndOnlyForItsEarlierWriters() {
    db.sql(TABLES);
    Source source = db.connect();
    db.start(source);
    db.sql("CREATE TABLE late (id int PRIMARY KEY); CREATE TABLE calm (id int PRIMARY KEY)");
    db.begin("INSERT INTO entries VALUES (1)");
    Connection early = db.begin("INSERT INTO late VALUES (1)");
    SourceFixture.capture(source);
    SourceTable late = table(source, "late");

    try (SourceSnapshot snapshot = openSoon(source)) {
      assertThat(db.copy(snapshot, table(source, "entries"))).isEmpty();
      assertThat(db.copy(snapshot, table(source, "calm"))).isEmpty();
      assertThatThrownBy(() -> db.copy(snapshot, late))
          .isInstanceOf(TableUnavailableException.class)
          .hasMessageContaining("backend " + sql(early, "SELECT pg_backend_pid()").get(0));
    }

    Connection later = db.begin("INSERT INTO late VALUES (2)");
    sql(early, "COMMIT");
    Rows rows = db.rows(late);
    try (SourceSnapshot snapshot = openSoon(source)) {
      assertThat(rows.copy(snapshot, () -> {})).containsExactly("1");
      sql(later, "COMMIT");
      SourceFixture.stream(source, snapshot.position(), rows);
    }
    assertThat(rows.seen).containsExactly("1", "2");
  }

  @Test
  void theFirstSlotSaysWhatItWaitsFor() {
    db.sql(TABLES);
    Connection elsewhere = db.session("postgres");
    String pid = sql(elsewhere, "SELECT pg_backend_pid(); BEGIN; SELECT txid_current()").get(0);
    Source source = db.connect();

    CompletableFuture<SourcePosition> started = inBackground(() -> db.start(source));

    await("a wait is reported", () -> !db.waits.isEmpty());
    assertThat(db.waits.get(0))
        .containsPattern("backend " + pid + " in the database postgres, open for \\d+ s");
    sql(elsewhere, "COMMIT");
    started.join();
  }

  /** The receiver takes no more rows until the DDL is through, as under {@code copy.max-rate}. */
  @ParameterizedTest
  @ValueSource(strings = {"(id int PRIMARY KEY, n int)", "(id int, n int)"})
  void aReadGivesWayToDdlAndGoesOnWhereItWas(String columns) {
    db.sql(
        """
        CREATE TABLE t %s PARTITION BY HASH (id);
        CREATE TABLE even PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE odd PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO t SELECT g, -g FROM generate_series(1, 60000) g
        """
            .formatted(columns));
    Source source = db.connect();
    db.start(source);
    List<String> odd = db.sql("SELECT * FROM odd");
    List<String> ddl =
        List.of("UPDATE t SET n = 0; ALTER TABLE t ADD memo text", "DROP TABLE even");
    AtomicInteger next = new AtomicInteger();
    List<String> rows;

    try (SourceSnapshot snapshot = openSoon(source)) {
      rows =
          db.rows(table(source, "t"))
              .copy(
                  snapshot,
                  () -> {
                    if (next.get() < ddl.size() && !snapshot.isReadCancelled()) {
                      db.sql("SET lock_timeout = '60s'; " + ddl.get(next.getAndIncrement()));
                    }
                  });
    }

    assertThat(next).hasPositiveValue();
    Set<String> distinct = new HashSet<>(rows);
    assertThat(distinct).hasSameSizeAs(rows).noneMatch(row -> row.endsWith("|0"));
    assertThat(distinct.containsAll(odd)).isTrue();
  }

  /** Each leaves the source with the rows that it had, and hides some from the snapshot. */
  @ParameterizedTest
  @ValueSource(
      strings = {
        "TRUNCATE low; INSERT INTO t VALUES (1)",
        "DROP TABLE low; CREATE TABLE next PARTITION OF t FOR VALUES IN (1); INSERT INTO t VALUES"
            + " (1)"
      })
  void aCopyLeavesOutANewPartitionAndDoesNotOutliveOneThatIsRewritten(String rewrite) {
    db.sql(
        """
        CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id);
        CREATE TABLE newest (LIKE t); INSERT INTO newest VALUES (3);
        CREATE TABLE low PARTITION OF t FOR VALUES IN (1);
        CREATE TABLE high PARTITION OF t FOR VALUES IN (2);
        INSERT INTO t VALUES (1), (2)
        """);
    Source source = db.connect();
    db.start(source);
    SourceTable copied = table(source, "t");

    try (SourceSnapshot snapshot = openSoon(source)) {
      db.sql("ALTER TABLE t ATTACH PARTITION newest FOR VALUES IN (3)");
      assertThat(table(source, "t").isCopyStillValid(copied.fingerprint())).isTrue();

      db.sql(rewrite);
      assertThat(db.copy(snapshot, copied)).containsExactly("2");
      assertThat(table(source, "t").isCopyStillValid(copied.fingerprint())).isFalse();
    }
  }

  @Test
  void aRoleWithRightsOnlyToColumnsNoticesANewPartition() {
    db.sql(
        """
        CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id);
        CREATE TABLE low PARTITION OF t FOR VALUES IN (1); INSERT INTO t VALUES (1);
        CREATE TABLE high (LIKE t); INSERT INTO high VALUES (2);
        CREATE ROLE narrow LOGIN REPLICATION; GRANT SELECT (id) ON t TO narrow;
        CREATE PUBLICATION given FOR TABLE t WITH (publish_via_partition_root = true)
        """);
    String url = server.url(db.name).replace("postgres@", "narrow@");
    Source source = db.connect(Map.of("url", url, "publication", "given"));
    SourceTable copied = table(source, "t");
    try (SourceSnapshot snapshot = source.restartLog()) {
      assertThat(db.copy(snapshot, copied)).containsExactly("1");
      db.sql("ALTER TABLE t ATTACH PARTITION high FOR VALUES IN (2)");

      assertThatThrownBy(() -> db.copy(snapshot, copied))
          .isInstanceOf(TableOutOfSyncException.class);
    }
  }

  @Test
  void aSnapshotThatCannotResumeEndsOnlyWhenDdlQueuesBehindAnIndexBuild() {
    db.sql(TABLES);
    Source source = db.connect();
    db.start(source);
    SourceTable accounts = table(source, "accounts");
    Connection migration = db.session(db.name);

    try (SourceSnapshot snapshot = openSoon(source)) {
      CompletableFuture<?> build =
          inBackground(() -> sql(migration, "CREATE INDEX CONCURRENTLY ON entries (id)"));
      await(
          "the build has waited",
          () -> !db.sql("SELECT FROM pg_locks WHERE waitstart < now() - interval '3s'").isEmpty());
      assertThat(db.copy(snapshot, accounts)).hasSize(50);

      db.sql("SET lock_timeout = '20s'; ALTER TABLE entries ADD memo text");

      build.join();
      assertThatThrownBy(() -> db.copy(snapshot, accounts))
          .isInstanceOf(SnapshotUnavailableException.class);
    }
  }

  @Test
  void aReadGivesWayToAConcurrentDetachAndKeepsItsSnapshot() {
    db.sql(
        """
        CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE unused PARTITION OF t FOR VALUES FROM (MINVALUE) TO (1);
        CREATE TABLE used PARTITION OF t FOR VALUES FROM (1) TO (MAXVALUE);
        INSERT INTO t SELECT generate_series(1, 60000)
        """);
    Source source = db.connect();
    db.start(source);
    db.sql("SET lock_timeout = '20s'");
    AtomicBoolean detached = new AtomicBoolean();
    Runnable detach =
        () -> {
          if (!detached.getAndSet(true)) {
            db.sql("ALTER TABLE t DETACH PARTITION unused CONCURRENTLY");
          }
        };

    try (SourceSnapshot snapshot = openSoon(source)) {
      List<String> rows = db.rows(table(source, "t")).copy(snapshot, detach);
      assertThat(new HashSet<>(rows)).hasSize(60000).hasSameSizeAs(rows);
    }
  }

  private static void assertCutsUnderTransfers(
      SourceFixture db, Source source, SourcePosition start, int count) {
    SourceTable entries = table(source, "entries");
    SourceTable accounts = table(source, "accounts");
    AtomicBoolean done = new AtomicBoolean();
    AtomicInteger transfers = new AtomicInteger();
    List<CompletableFuture<?>> writers = new ArrayList<>();
    for (int i = 0; i < 3; i++) {
      Connection session = db.session(db.name);
      writers.add(
          inBackground(
              () -> {
                while (!done.get()) {
                  sql(session, TRANSFER + "; COMMIT; SELECT pg_sleep(0.001)");
                  transfers.incrementAndGet();
                }
                return true;
              }));
    }
    List<SourcePosition> positions = new ArrayList<>();
    List<Set<String>> copies = new ArrayList<>();
    try {
      for (int i = 0; i < count; i++) {
        int before = transfers.get();
        await("transfers", () -> transfers.get() > before + 10);
        try (SourceSnapshot snapshot = openSoon(source)) {
          positions.add(snapshot.position());
          copies.add(new HashSet<>(db.copy(snapshot, entries)));
          assertThat(
                  db.copy(snapshot, accounts).stream()
                      .mapToInt(row -> Integer.parseInt(row.substring(row.indexOf('|') + 1)))
                      .sum())
              .isEqualTo(5000);
        }
      }
    } finally {
      done.set(true);
      writers.forEach(CompletableFuture::join);
    }
    Rows logged = db.rows(entries);
    try (ChangeStream stream = source.openStream(start, List.of(logged.subscription(start)))) {
      for (int i = 0; i < count; i++) {
        SourceFixture.advanceTo(stream, positions.get(i));
        assertThat(new HashSet<>(logged.seen))
            .as("at %s", positions.get(i))
            .isEqualTo(copies.get(i));
      }
    }
    assertThat(logged.seen).isNotEmpty();
  }

  /** Asks again as the engine does, since a slow machine or autovacuum can spoil an attempt. */
  private static SourceSnapshot openSoon(Source source) {
    for (int attempt = 1; ; attempt++) {
      try {
        return source.openSnapshot();
      } catch (SnapshotUnavailableException e) {
        if (attempt == 20) {
          throw e;
        }
      }
    }
  }

  private static <T> CompletableFuture<T> inBackground(Supplier<T> work) {
    return CompletableFuture.supplyAsync(work, task -> new Thread(task).start());
  }
}
