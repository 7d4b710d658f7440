package dev.firn.engine.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.firn.catalog.FirnException;
import dev.firn.engine.admin.CheckpointTag;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.feed.TableRows;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.TemporalAccessor;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.iceberg.SnapshotChanges;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.expressions.Expressions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HistoryCheckpointTest {
  private static final String RULES = "tables: [{match: db.t, history: true}, {match: '*'}]";

  @TempDir Path folder;

  @Test
  void aHistoryThatCommittedWithoutItsTableHasEachVersionOnce() {
    try (MemoryPipeline pipeline = new MemoryPipeline(folder)) {
      pipeline.commitsOneByOne = true;
      pipeline.settings(RULES);
      pipeline.database.create("t", "t_history");
      pipeline.sync();
      pipeline.database.put("t", 0, "second");
      pipeline.beforeCommit =
          table -> {
            if (table.equals("t")) {
              throw new IllegalArgumentException("the table is out of order");
            }
          };
      catchThrowable(pipeline::sync);
      assertThat(texts(TableRows.current(pipeline.table("t_history_2")))).hasSize(2);
      assertThat(listed(pipeline, "t_history_2")).containsExactly("first");

      pipeline.beforeCommit = table -> {};
      pipeline.database.put("t", 0, "third");
      assertThat(pipeline.sync()).isEmpty();

      assertThat(listed(pipeline, "t_history_2"))
          .containsExactlyInAnyOrder("first", "second", "third");
      pipeline.assertEqual("t", "t_history");
      assertThat(CheckpointTag.create(pipeline.lake(), pipeline.load(), "monday").tagged())
          .contains("db.t_history_2");
      assertThat(CheckpointTag.drop(pipeline.lake(), pipeline.load(), "monday"))
          .contains("db.t_history_2");
    }
  }

  @Test
  void aHistoryThatTheCatalogDeniesHoldsBackOnlyItsTable() {
    try (MemoryPipeline pipeline = new MemoryPipeline(folder)) {
      pipeline.settings(RULES);
      pipeline.database.create("t", "other");
      pipeline.sync();
      pipeline.database.put("t", 0, "second");
      pipeline.database.put("other", 0, "second");
      pipeline.beforeLoad =
          table -> {
            if (table.equals("t_history")) {
              throw new FirnException.BadSettings("The catalog denies it.");
            }
          };

      assertThat(pipeline.sync().get("db.t")).contains("history", "The catalog denies it.");
      pipeline.assertEqual("other");

      pipeline.beforeLoad = table -> {};
      assertThat(pipeline.sync()).isEmpty();
      assertThat(listed(pipeline, "t_history")).containsExactlyInAnyOrder("first", "second");
    }
  }

  @Test
  void aServiceListsCompactsAndExpiresTheHistory() {
    try (MemoryPipeline pipeline = new MemoryPipeline(folder)) {
      pipeline.settings(
          "commit: {interval: 20ms}\nmaintenance: {min-files: 2, retain: 1s}\n" + RULES);
      pipeline.database.create("t");
      pipeline.serve();
      pipeline.awaitCheckpointed("t");
      long first = pipeline.table("t_history").currentSnapshot().snapshotId();
      AtomicInteger versions = new AtomicInteger(1);
      AtomicBoolean compacted = new AtomicBoolean();
      pipeline.await(
          "the history is compacted and expired",
          () -> {
            pipeline.database.put("t", 0, "v" + versions.incrementAndGet());
            pipeline.awaitCheckpointed("t");
            Table history = pipeline.table("t_history");
            history
                .snapshots()
                .forEach(
                    each -> compacted.compareAndSet(false, each.operation().equals("replace")));
            return compacted.get() && history.snapshot(first) == null;
          });

      assertThat(listed(pipeline, "t_history")).hasSize(versions.get()).doesNotHaveDuplicates();
    }
  }

  /** A later time would be after changes that the copy lacks, which would have to follow it. */
  @Test
  void aCopyIsDatedNoLaterThanItsSnapshot() {
    try (MemoryPipeline pipeline = new MemoryPipeline(folder)) {
      pipeline.settings("commit: {interval: 20ms}\n" + RULES);
      pipeline.database.create("other");
      pipeline.serve();
      pipeline.awaitCheckpointed("other");
      MemoryDatabase database = pipeline.database;
      database.afterSnapshot = () -> database.clockSkew = database.clockSkew.plusHours(1);
      pipeline.database.create("t");
      pipeline.awaitCheckpointed("t");

      List<Instant> starts = new ArrayList<>();
      TableRows.current(pipeline.table("t_history"))
          .forEachRow(row -> starts.add(Instant.from((TemporalAccessor) row.get(2))));
      assertThat(starts)
          .hasSize(1)
          .allMatch(database.clock().minus(Duration.ofMinutes(30))::isAfter);
    }
  }

  @Test
  void oldVersionsCanBeRemovedBesideAService() {
    try (MemoryPipeline pipeline = new MemoryPipeline(folder)) {
      pipeline.settings("commit: {interval: 20ms}\nmaintenance: {enabled: false}\n" + RULES);
      pipeline.database.create("t");
      pipeline.serve();
      pipeline.awaitCheckpointed("t");
      pipeline.database.put("t", 0, "second");
      pipeline.awaitCheckpointed("t");
      pipeline
          .table("t_history")
          .newDelete()
          .deleteFromRowFilter(Expressions.notNull("_valid_to"))
          .commit();
      pipeline.database.put("t", 0, "third");
      pipeline.awaitCheckpointed("t");

      assertThat(listed(pipeline, "t_history")).containsExactlyInAnyOrder("second", "third");
      assertThat(pipeline.copies("t")).isOne();
    }
  }

  @Test
  void aLargeTruncateHoldsBackNoOtherTableAndKeepsItsTime() {
    try (MemoryPipeline pipeline = new MemoryPipeline(folder)) {
      Instant time = syncAndTruncate(pipeline);
      pipeline.property("firn.commit.min-timeout-ms", Duration.ofHours(1).toMillis());
      CountDownLatch gate = pipeline.newGate();
      pipeline.beforeCommit =
          table -> {
            if (table.equals("t_history") && pipeline.database.secondStreams.get() > 0) {
              MemoryPipeline.pass(gate);
            }
          };
      pipeline.serve();
      pipeline.await("t reads on its own", () -> pipeline.database.secondStreams.get() > 0);
      pipeline.database.put("other", 0, "meanwhile");
      pipeline.awaitCheckpointed("other");
      assertThat(pipeline.checkpoint().isLive("db.t")).isFalse();

      gate.countDown();
      pipeline.awaitCheckpointed("t");
      assertTruncatedAt(pipeline, time);
    }
  }

  @Test
  void aLargeTruncateIsAppliedInTheStreamIfThereIsNoSecondReader() {
    try (MemoryPipeline pipeline = new MemoryPipeline(folder)) {
      Instant time = syncAndTruncate(pipeline);
      pipeline.database.beforeSecondStream =
          () -> {
            throw new FirnException.BadSettings("All replication slots are in use.");
          };

      assertThat(pipeline.sync()).isEmpty();

      assertThat(pipeline.database.secondStreams).hasValue(1);
      assertTruncatedAt(pipeline, time);
    }
  }

  @Test
  void aCopyIsNotRepeatedForItsHistory() {
    try (MemoryPipeline pipeline = new MemoryPipeline(folder)) {
      pipeline.settings("tables: [{match: '*', history: true}]");
      pipeline.database.create("t", "unlogged");
      pipeline.sync();
      pipeline.database.put("t", 0, "second");
      pipeline.database.put("unlogged", 0, "second");
      List<String> reads = new CopyOnWriteArrayList<>();
      pipeline.database.beforeRead = reads::add;
      pipeline.beforeNewFile =
          table -> {
            if (table.endsWith("_history")) {
              throw new IllegalArgumentException("the history is out of order");
            }
          };

      assertThat(pipeline.engine().recopy(Set.of("db.t", "db.unlogged")).parked())
          .containsOnlyKeys("db.t", "db.unlogged");
      assertThat(reads).containsExactlyInAnyOrder("t", "unlogged");
      assertThat(pipeline.checkpoint().isLive("db.t")).isFalse();

      pipeline.beforeNewFile = table -> {};
      assertThat(pipeline.sync()).isEmpty();
      assertThat(reads).containsOnlyOnce("t");
      assertThat(listed(pipeline, "t_history")).containsExactlyInAnyOrder("first", "second");
    }
  }

  @Test
  void historiesAreLoadedSideBySideAndIdleOnesOnlyOnce() {
    try (MemoryPipeline pipeline = new MemoryPipeline(folder)) {
      pipeline.settings("commit: {interval: 20ms}\ntables: [{match: '*', history: true}]");
      pipeline.database.create("busy", "idle");
      pipeline.sync();
      List<String> loads = new CopyOnWriteArrayList<>();
      CountDownLatch both = new CountDownLatch(2);
      pipeline.beforeLoad =
          table -> {
            loads.add(table);
            if (table.endsWith("_history")) {
              both.countDown();
              MemoryPipeline.pass(both);
            }
          };
      pipeline.serve();
      pipeline.database.put("busy", 0, "second");
      pipeline.awaitCheckpointed("busy");
      pipeline.database.create("later");
      pipeline.awaitCheckpointed("later");

      assertThat(loads).containsOnlyOnce("idle_history");
      pipeline.database.put("idle", 0, "second");
      pipeline.awaitCheckpointed("idle");
      assertThat(listed(pipeline, "idle_history")).containsExactlyInAnyOrder("first", "second");
    }
  }

  @Test
  void theAdviceForADamagedFileNamesTheHistory() {
    try (MemoryPipeline pipeline = new MemoryPipeline(folder)) {
      pipeline.settings(RULES);
      pipeline.database.create("t");
      pipeline.sync();
      Table history = pipeline.table("t_history");
      SnapshotChanges.builderFor(history)
          .build()
          .addedDataFiles()
          .forEach(file -> history.io().deleteFile(file.location()));
      pipeline.forgetCachedFiles();
      pipeline.database.put("t", 0, "second");

      assertThat(pipeline.sync().get("db.t"))
          .contains("drop only db.t_history")
          .doesNotContain("drop that table");

      pipeline.lake().catalog().dropTable(TableIdentifier.of("db", "t_history"));
      assertThat(pipeline.sync()).isEmpty();
      assertThat(listed(pipeline, "t_history")).containsExactlyInAnyOrder("first", "second");
      assertThat(pipeline.copies("t")).isOne();
    }
  }

  /** Leaves a TRUNCATE of t in the log, between two of its changes, and returns its time. */
  private static Instant syncAndTruncate(MemoryPipeline pipeline) {
    pipeline.property("firn.history.max-quick-rows", 0);
    pipeline.settings("commit: {interval: 20ms}\n" + RULES);
    pipeline.database.create("t", "other");
    pipeline.sync();
    Instant time = pipeline.database.clock().plusSeconds(5);
    pipeline.database.put("t", 1, "before");
    pipeline.database.truncate("t", time);
    pipeline.database.put("t", 0, "after");
    return time;
  }

  private static void assertTruncatedAt(MemoryPipeline pipeline, Instant time) {
    List<String> ends = new ArrayList<>();
    TableRows.current(pipeline.table("t_history"))
        .forEachRow(
            row ->
                ends.add(
                    row.get(3) instanceof TemporalAccessor end
                        ? "%s %s %s".formatted(row.get(1), Instant.from(end), row.get(5))
                        : String.valueOf(row.get(1))));
    assertThat(ends)
        .containsExactlyInAnyOrder("first " + time + " true", "before " + time + " true", "after");
    pipeline.assertEqual("t", "other");
  }

  /** The texts in the snapshot that the checkpoint lists. */
  private static List<Object> listed(MemoryPipeline pipeline, String history) {
    Table checkpoints = CheckpointTable.table(pipeline.lake(), "shop").orElseThrow();
    List<Long> ids = new ArrayList<>();
    TableRows.current(checkpoints)
        .forEachRow(
            row -> {
              if (row.get(2).equals("db." + history)) {
                ids.add((Long) row.get(4));
              }
            });
    assertThat(ids).hasSize(1);
    return texts(TableRows.at(pipeline.table(history), ids.get(0)));
  }

  private static List<Object> texts(TableRows rows) {
    List<Object> texts = new ArrayList<>();
    rows.forEachRow(row -> texts.add(row.get(1)));
    return texts;
  }
}
