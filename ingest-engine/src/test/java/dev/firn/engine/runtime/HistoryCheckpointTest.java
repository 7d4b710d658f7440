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
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.iceberg.Table;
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
