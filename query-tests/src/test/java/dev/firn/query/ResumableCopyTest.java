package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.engine.runtime.SessionOutcome;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashSet;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.apache.iceberg.Snapshot;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ResumableCopyTest {
  private static final String RANGE_BYTES = "firn.copy.range-bytes";
  private static final String FIRST_STAGING = "firn.copy.first-staging-ms";
  private static final String BIG =
      """
      CREATE TABLE big (id int PRIMARY KEY, rate numeric, body text);
      ALTER TABLE big ALTER body SET STORAGE EXTERNAL;
      INSERT INTO big SELECT g, CASE WHEN g = 5 THEN 'NaN'::numeric ELSE g END,
        repeat(md5(g::text), CASE WHEN g % 1000 = 0 THEN 200 ELSE 1 END) FROM generate_series(1, 16000) g;
      """;

  /**
   * Touches ranges that are staged and ranges that are not, and moves TOASTed rows between them.
   */
  private static final String CHANGES =
      """
      UPDATE big SET rate = rate + 1 WHERE id %% 50 = %1$d;
      DELETE FROM big WHERE id %% 70 = %1$d;
      UPDATE big SET id = -id WHERE id = 16000 - 1000 * %1$d;
      UPDATE big SET id = id + 20000 WHERE id = 1000 * %1$d;
      INSERT INTO big VALUES (-%1$d, 0, 'first range'), (50000 + %1$d, 0, 'last range');
      """;

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();
  private final FaultyLake lake = new FaultyLake(pipeline);

  @BeforeEach
  void makeSmallRanges() {
    System.setProperty(RANGE_BYTES, "100000");
    pipeline.sql(TransferWorkload.TABLES + BIG);
  }

  @AfterEach
  void restoreRanges() {
    System.clearProperty(RANGE_BYTES);
    System.clearProperty(FIRST_STAGING);
  }

  @Test
  void goesOnFromFinishedRangesWhileTheSourceChanges() {
    // Compaction would merge the staged files, which are to be seen.
    pipeline.settings("maintenance: {enabled: false}");
    failAfterRanges(4, IngestEngine::sync);
    assertThat(pipeline.lake().value("SELECT count(*) FROM big")).isEqualTo("0");
    pipeline.sql(CHANGES.formatted(1) + TransferWorkload.TRANSFER);
    failAfterRanges(4, IngestEngine::sync);
    Set<String> staged = stagedFiles();
    pipeline.sql(CHANGES.formatted(2) + TransferWorkload.TRANSFER);
    pipeline.deleteCache();

    SessionOutcome outcome = pipeline.sync();

    assertThat(outcome.rowsCopied()).isBetween(1L, 12_000L);
    pipeline.assertEqual();
    assertThat(pipeline.lake().history("big")).hasSize(1);
    assertThat(pipeline.lake().copies("big")).isOne();
    assertThat(pipeline.lake().query("SELECT file_path FROM \"big$files\"")).containsAll(staged);
    assertThat(pipeline.lake().refs("big")).containsExactly("main");
    pipeline.step(CHANGES.formatted(3));
  }

  @Test
  void aPartitionedCopyStagesItsRangesTogetherAndAlsoWhenItIsCutShort() {
    String settings =
        """
        copy: {workers: 1%s}
        maintenance: {enabled: false}
        tables: [{match: public.big, partition-by: ['bucket(5, id)']}, {match: '*'}]
        """;
    IngestEngine engine = pipeline.settings(settings.formatted(", max-rate: 200KB/s")).engine();
    try (BackgroundRun service = new BackgroundRun(engine)) {
      service.await("ranges are done", () -> engine.control().activity().rowsRead() > 5000);
    }
    assertThat(stagedFiles()).hasSize(5);
    pipeline.settings(settings.formatted("")).sql(CHANGES.formatted(1));

    assertThat(pipeline.sync().rowsCopied()).isLessThan(13_000);

    pipeline.assertEqual();
    // Each of the two sessions adds a file per partition, and so do the changes between them.
    assertThat(pipeline.lake().query("SELECT file_path FROM \"big$files\" WHERE content = 0"))
        .hasSizeLessThan(21);
  }

  @Test
  void aPartitionedCopyStagesEarlyOnceSoThatShortLivedProcessesGetOn() {
    System.setProperty(FIRST_STAGING, "0");
    pipeline.settings(
        "copy: {workers: 1}\ntables: [{match: public.big, partition-by: ['bucket(5, id)']}]");
    AtomicInteger stagings = new AtomicInteger();
    lake.onCommit(
        (table, commit) -> {
          commit.run();
          if (table.equals("big")
              && pipeline.lake().table("big").refs().containsKey("firn-copy-" + pipeline.name())) {
            stagings.incrementAndGet();
          }
        });

    lake.engine().sync();

    assertThat(stagings).hasValue(1);
    pipeline.assertEqual("big");
  }

  @Test
  void itsProgressStartsFromTheRowsThatAreStaged() {
    failAfterRanges(4, IngestEngine::sync);
    IngestEngine engine = lake.engine();
    Queue<PipelineActivity.CopyProgress> seen = new ConcurrentLinkedQueue<>();
    lake.onWrite(
        (file, write) -> {
          engine.control().activity().copyProgress("public.big").ifPresent(seen::add);
          write.run();
        });

    long rowsRead = engine.sync().rowsCopied();

    assertThat(rowsRead).isLessThan(16_000);
    assertThat(seen.stream().mapToLong(PipelineActivity.CopyProgress::rows).max()).hasValue(16_000);
  }

  /** At this rate the rest would take a quarter of an hour. */
  @Test
  void aThrottledCopyCountsItsStagedRowsAndStopsAtOnce() {
    pipeline.settings("tables: [{match: public.big}]");
    failAfterRanges(4, IngestEngine::sync);
    pipeline.settings("copy: {workers: 1, max-rate: 1KB/s}\ntables: [{match: public.big}]");
    IngestEngine engine = pipeline.engine();
    PipelineActivity activity = engine.control().activity();

    try (BackgroundRun service = new BackgroundRun(engine)) {
      service.await("it has read some rows", () -> activity.rowsRead() > 0);
      assertThat(activity.copyProgress("public.big").orElseThrow().resumedRows())
          .isGreaterThan(2000);
    }

    assertThat(activity.rowsRead()).isLessThan(2000);
  }

  @Test
  void aRecopyGoesOnAtTheNextSyncWhateverTrinoCleansUpMeanwhile() {
    pipeline.step("SELECT");
    pipeline.step(CHANGES.formatted(1));
    List<String> before = pipeline.lake().query("SELECT id, rate FROM big ORDER BY id");
    pipeline.sql(CHANGES.formatted(2));

    failAfterRanges(5, engine -> engine.recopy(Set.of("public.big")));
    TrinoMaintenance.all(pipeline, "big");

    assertThat(pipeline.lake().query("SELECT id, rate FROM big ORDER BY id")).isEqualTo(before);
    pipeline.sql(CHANGES.formatted(3));
    assertThat(pipeline.sync().rowsCopied()).isBetween(1L, 14_000L);
    assertThat(pipeline.lake().snapshots("big", "copy"))
        .last()
        .satisfies(
            copy ->
                assertThat(Long.parseLong(copy.summary().get("added-records"))).isLessThan(1000));
    TrinoMaintenance.all(pipeline, "big");
    pipeline.step(CHANGES.formatted(4));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "ALTER TABLE big ADD note text DEFAULT 'new'",
        "TRUNCATE big; INSERT INTO big VALUES (1, 1, 'only')"
      })
  void startsOverAfter(String change) {
    failAfterRanges(4, IngestEngine::sync);
    Set<String> staged = stagedFiles();

    pipeline.step(change);

    assertThat(staged)
        .noneMatch(file -> pipeline.lake().table("big").io().newInputFile(file).exists());
  }

  @Test
  void aTableThatJoinsLeavesTheOthersStreaming() {
    pipeline
        .settings(
            "commit: {interval: 100ms}\n"
                + "tables: [{match: public.accounts}, {match: public.entries}]")
        .sync();
    pipeline.settings("commit: {interval: 100ms}");
    CompletableFuture<Void> go = holdBig();

    try (BackgroundRun service = new BackgroundRun(lake.engine())) {
      try {
        service.await("the large table exists", () -> pipeline.lake().has("big"));
        pipeline.sql(TransferWorkload.TRANSFER + CHANGES.formatted(1));
        service.await(
            "the small ones have the change", () -> TransferWorkload.hasCaughtUp(pipeline));
        pipeline.assertEqual("entries");
        assertThat(pipeline.lake().history("big")).isEmpty();
      } finally {
        go.complete(null);
      }
      pipeline.sql(CHANGES.formatted(2));
      String rows = pipeline.source().value("SELECT count(*) FROM big");
      service.await(
          "the large one has caught up",
          () -> TransferWorkload.rows(pipeline, "big") == Long.parseLong(rows));
    }

    pipeline.step("SELECT");
    assertThat(List.of("accounts", "entries", "big"))
        .allMatch(table -> pipeline.lake().copies(table) == 1);
  }

  @Test
  void theFirstSmallTablesGoLiveBeforeTheLargeOne() {
    pipeline.settings("commit: {interval: 100ms}");

    CompletableFuture<Void> go = holdBig();

    try (BackgroundRun service = new BackgroundRun(lake.engine())) {
      try {
        service.await(
            "a small one is copied", () -> TransferWorkload.rows(pipeline, "entries") == 0);
        pipeline.sql(TransferWorkload.TRANSFER + CHANGES.formatted(1));
        service.await("it has the change", () -> TransferWorkload.hasCaughtUp(pipeline));
        assertThat(pipeline.lake().history("big")).isEmpty();
      } finally {
        go.complete(null);
      }
      service.await("the large one is whole", () -> pipeline.lake().copies("big") == 1);
    }

    pipeline.step("SELECT");
  }

  @Test
  void snapshotOnlyCopiesNewTablesAndLeavesTheOthers() {
    pipeline.settings("tables: [{match: public.accounts}, {match: public.entries}]").sync();
    pipeline.sql(TransferWorkload.TRANSFER);

    pipeline.settings("").start("sync", "--snapshot-only").assertExits(0);

    pipeline.assertEqual("big");
    assertThat(pipeline.lake().value("SELECT count(*) FROM entries")).isEqualTo("0");
    pipeline.step(CHANGES.formatted(1));
    assertThat(List.of("accounts", "entries", "big"))
        .allMatch(table -> pipeline.lake().copies(table) == 1);
  }

  @Test
  void aSyncThatRunsOutOfTimeKeepsWhatItHas() {
    pipeline.sync();
    pipeline.sql(TransferWorkload.TRANSFER.repeat(3));

    FirnProcess process = pipeline.start("sync", "--for", "1ms").assertExits(0);

    assertThat(process.out()).contains("has not caught up yet");
    assertThat(pipeline.lake().value("SELECT count(*) FROM entries"))
        .as("the first transaction")
        .isEqualTo("9");
    pipeline.step("SELECT");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        """
        ALTER TABLE t DETACH PARTITION high;
        CREATE TABLE a PARTITION OF t FOR VALUES FROM (4001) TO (6001);
        CREATE TABLE b PARTITION OF t FOR VALUES FROM (6001) TO (8001); INSERT INTO t TABLE high
        """,
        "DROP TABLE low",
        """
        DELETE FROM later WHERE id = 8001;
        ALTER TABLE t ATTACH PARTITION later FOR VALUES FROM (8001) TO (9000)
        """
      })
  void noSnapshotShowsPartOfAPartitionThatChangesDuringTheCopy(String ddl) {
    pipeline.sql(
        """
        CREATE TABLE t (id int PRIMARY KEY, body text) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF t FOR VALUES FROM (1) TO (4001);
        CREATE TABLE high PARTITION OF t FOR VALUES FROM (4001) TO (8001);
        INSERT INTO t SELECT g, md5(g::text) FROM generate_series(1, 8000) g;
        CREATE TABLE later (LIKE t); INSERT INTO later VALUES (8001, 'gone'), (8002, 'stays')
        """);
    pipeline.settings("copy: {workers: 1}\ntables: [{match: public.t}]");
    AtomicInteger commits = new AtomicInteger();
    lake.onCommit(
        (table, commit) -> {
          commit.run();
          if (table.equals("t") && commits.incrementAndGet() == 2) {
            pipeline.sql(ddl);
          }
        });

    SessionOutcome outcome = lake.engine().sync();
    pipeline.sync();

    pipeline.assertEqual("t");
    assertThat(outcome.rowsCopied()).as("it was copied once").isLessThanOrEqualTo(8000);
    for (Snapshot snapshot : pipeline.lake().history("t")) {
      assertThat(
              pipeline
                  .lake()
                  .value("SELECT count(*) FROM t FOR VERSION AS OF " + snapshot.snapshotId()))
          .isIn("8000", pipeline.source().value("SELECT count(*) FROM t"));
    }
  }

  @Test
  void givesWayToAnIndexBuildAndGoesOnFromANewSnapshot() {
    pipeline.settings("copy: {workers: 1}\ntables: [{match: public.big}]");
    AtomicInteger commits = new AtomicInteger();
    lake.onCommit(
        (table, commit) -> {
          commit.run();
          if (table.equals("big") && commits.incrementAndGet() == 4) {
            pipeline.sql("CREATE INDEX CONCURRENTLY ON entries (account)");
            pipeline.sql(CHANGES.formatted(1));
          }
        });
    pipeline.sql("SET lock_timeout = '20s'");

    SessionOutcome outcome = lake.engine().sync();

    assertThat(pipeline.source().value("SELECT count(*) FROM big WHERE id = -1")).isEqualTo("1");
    assertThat(outcome.rowsCopied()).isLessThan(17_000);
    pipeline.assertEqual("big");
    assertThat(pipeline.lake().copies("big")).isOne();
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aTableThatLosesItsKeyLeavesThePublicationWhileNoneStreams(boolean service) {
    pipeline.settings(
        "commit: {interval: 100ms}\ncopy: {workers: 1, max-rate: 1KB/s}\n"
            + "tables: [{match: public.big}]");
    IngestEngine engine = pipeline.engine();
    CompletableFuture<?> command =
        CompletableFuture.runAsync(
            service ? engine::run : engine::sync, task -> new Thread(task).start());
    try {
      Await.until("the copy has begun", () -> engine.control().activity().rowsRead() > 0);
      pipeline.sql("ALTER TABLE big DROP CONSTRAINT big_pkey");

      Await.until(
          "it has left",
          () -> pipeline.source().value("SELECT count(*) FROM pg_publication_rel").equals("0"));
      pipeline.sql("UPDATE big SET rate = 0 WHERE id = 1");
    } finally {
      engine.control().stop();
      command.join();
    }
  }

  private CompletableFuture<Void> holdBig() {
    CompletableFuture<Void> go = new CompletableFuture<>();
    lake.onWrite(
        (file, write) ->
            (file.contains("/big/data/") ? go : CompletableFuture.completedFuture(null)).join());
    return go;
  }

  private void failAfterRanges(int ranges, Consumer<IngestEngine> command) {
    AtomicInteger left = new AtomicInteger(ranges);
    lake.onCommit(
        (table, commit) -> {
          if (table.equals("big") && left.getAndDecrement() <= 0) {
            throw new UncheckedIOException(new IOException("the machine is gone"));
          }
          commit.run();
        });
    assertThatThrownBy(() -> command.accept(lake.engine()))
        .isInstanceOf(FirnException.OutsideFailure.class);
    lake.clearFaults();
  }

  private Set<String> stagedFiles() {
    Set<String> files = new HashSet<>();
    pipeline
        .lake()
        .table("big")
        .newScan()
        .useRef("firn-copy-" + pipeline.name())
        .planFiles()
        .forEach(task -> files.add(task.file().location()));
    assertThat(files).isNotEmpty();
    return files;
  }
}
