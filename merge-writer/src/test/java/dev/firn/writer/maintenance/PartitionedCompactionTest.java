package dev.firn.writer.maintenance;

import static dev.firn.writer.fixtures.TableFixture.NOTES;
import static dev.firn.writer.fixtures.TableFixture.THOROUGH;
import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.writer.MergeWriter;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.spec.TableSpec;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.Schema;
import org.apache.iceberg.transforms.Transforms;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** One compaction takes many partitions, and each lands whatever becomes of the others. */
class PartitionedCompactionTest {
  private static final int PARTITIONS = 30;
  private static final TableSpec.Partitioning BY_TITLE =
      new TableSpec.Partitioning(2, Transforms.identity());
  private static final TableSpec SPEC = TableFixture.keyedByFirst(NOTES, BY_TITLE);
  private static final TableMaintenance.Retention NO_ORPHAN_AGE =
      new TableMaintenance.Retention(Duration.ofDays(1), Duration.ofDays(1), Duration.ZERO);

  private final List<List<Object>> rows = new ArrayList<>();
  private TableFixture lake;
  private MergeWriter writer;
  private long nextId;

  @BeforeEach
  void writeTwoFilesInEachPartition(@TempDir Path folder) {
    lake = new TableFixture(folder, NOTES, 3);
    writer = lake.writer(SPEC);
    addFiles(IntStream.range(0, PARTITIONS));
    addFiles(IntStream.range(0, PARTITIONS));
  }

  @AfterEach
  void rowsAreRightAndNothingIsLeftBehind() {
    try (TableFixture closing = lake) {
      writer.close();
      closing.assertHolds(rows);
      assertThat(closing.orphans()).isEmpty();
    }
  }

  @Test
  void aPartitionThatHasLostAFileIsLeftOutOfTheOneCommit() {
    try (Compaction compaction = plan()) {
      compaction.run();
      lake.commit(writer, delete(0L));
      rows.remove(0);
      assertThat(writer.maintenance().commit(compaction)).isTrue();
      assertThat(compaction.written()).hasSize(PARTITIONS - 1);
    }
    assertThat(files()).isEqualTo(PARTITIONS);
    assertThat(lake.table().snapshots()).hasSize(4);
  }

  @Test
  void theOtherPartitionsLandWhenOneFails() {
    try (Compaction compaction = plan()) {
      lake.io().fillUpAfter(PARTITIONS - 1);
      compaction.run();
      lake.io().reset();
      assertThatThrownBy(() -> writer.maintenance().commit(compaction))
          .isInstanceOf(Compaction.FailedException.class);
    }
    assertThat(files()).isEqualTo(PARTITIONS + 1);
  }

  @Test
  void compactionsThatAreCutShortReachEveryPartitionThoughSomeKeepChanging() {
    Set<String> untouched = new HashSet<>();
    IntStream.range(0, PARTITIONS).forEach(partition -> untouched.add("p" + partition));
    for (int round = 0; round < PARTITIONS && !untouched.isEmpty(); round++) {
      try (Compaction compaction = plan()) {
        compaction.finishEarly();
        compaction.run();
        assertThat(writer.maintenance().commit(compaction)).isTrue();
        assertThat(compaction.written()).hasSizeBetween(1, PARTITIONS / 2);
        for (DataFile file : compaction.written()) {
          untouched.remove(file.partition().get(0, String.class));
        }
      }
      addFiles(IntStream.range(0, 10));
    }
    assertThat(untouched).isEmpty();
  }

  @Test
  void aLaterWriterTakesACompactionOverAndSparesItsFiles() {
    try (Compaction compaction = plan()) {
      compaction.run();
      assertThat(reopen(SPEC)).isTrue();
      assertThat(writer.maintenance().nextCompaction(THOROUGH, Long.MAX_VALUE)).isEmpty();
      removeOrphans(writer);
      assertThat(writer.maintenance().commit(compaction)).isTrue();
    }
    assertThat(files()).isEqualTo(PARTITIONS);
  }

  @Test
  void noWriterTakesACompactionOverOnceAnotherHasRemovedOrphans() {
    try (Compaction compaction = plan()) {
      compaction.run();
      try (MergeWriter other = lake.writer(SPEC)) {
        removeOrphans(other);
      }
      assertThat(reopen(SPEC)).isFalse();
    }
  }

  @Test
  void noWriterTakesOverNewFilesThatHaveADroppedColumn() {
    TableSpec narrow =
        TableFixture.keyedByFirst(new Schema(NOTES.columns().subList(0, 2)), BY_TITLE);
    try (Compaction compaction = plan()) {
      compaction.run();
      lake.commit(narrow);
      assertThat(reopen(narrow)).isFalse();
    }
    rows.replaceAll(row -> row.subList(0, 2));
  }

  /** Replaces the writer, and says whether the new one takes its compactions. */
  private boolean reopen(TableSpec spec) {
    TableMaintenance earlier = writer.maintenance();
    writer.close();
    writer = lake.writer(spec);
    return writer.maintenance().takeOverCompactions(earlier);
  }

  private static void removeOrphans(MergeWriter of) {
    of.maintenance()
        .expire(NO_ORPHAN_AGE, TableMaintenance.Effort.THOROUGH, Set.of())
        .orElseThrow()
        .run();
  }

  private Compaction plan() {
    return writer.maintenance().nextCompaction(THOROUGH, Long.MAX_VALUE).orElseThrow();
  }

  private void addFiles(IntStream partitions) {
    List<TestChange> changes =
        partitions.mapToObj(partition -> insert(nextId++, "p" + partition, "text")).toList();
    changes.forEach(change -> rows.add(change.values()));
    lake.commit(writer, changes.toArray(TestChange[]::new));
  }

  private int files() {
    return OtherEngine.files(lake.table()).size();
  }
}
