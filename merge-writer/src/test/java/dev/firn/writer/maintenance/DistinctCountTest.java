package dev.firn.writer.maintenance;

import static dev.firn.writer.fixtures.TableFixture.keyedByFirst;
import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.row;
import static dev.firn.writer.fixtures.TestChange.update;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.internal.statistics.CountSchedule;
import dev.firn.writer.internal.statistics.CountState;
import dev.firn.writer.internal.statistics.LoadSketches;
import dev.firn.writer.maintenance.TableMaintenance.Effort;
import dev.firn.writer.maintenance.TableMaintenance.Retention;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.table.BulkLoad;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.LongFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.StatisticsFile;
import org.apache.iceberg.Table;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.expressions.Literal;
import org.apache.iceberg.transforms.Transforms;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Below 4,096 values a sketch is exact, so these tests compare the counts themselves. */
class DistinctCountTest {
  private static final NestedField ID = required(1, "id", Types.LongType.get());
  private static final Schema SCHEMA = new Schema(ID, optional(2, "kind", Types.IntegerType.get()));
  private static final TableSpec KEYED = keyedByFirst(SCHEMA);
  private static final Duration DAYS = Duration.ofDays(3);

  @TempDir Path folder;
  @AutoClose private TableFixture lake;

  @BeforeEach
  void createTable() {
    lake = new TableFixture(folder, SCHEMA, 3);
  }

  @Test
  void aCopyCommitsItsCountsAndSmallCommitsCostNothing() {
    lake.copy(KEYED, rows(0, 3000));
    assertThat(lake.io().dataFilesOpened()).isZero();
    assertThat(lake.metadata().previousFiles()).as("one commit").hasSize(1);
    assertThat(counts()).isEqualTo(Map.of(1, 3000L, 2, 300L));

    try (MergeWriter writer = lake.writer(KEYED)) {
      lake.commit(writer, update(1L, -1));
      lake.io().reset();
      assertThat(writer.maintenance().nextCount(Effort.ROUTINE)).isEmpty();
      assertThat(lake.io().requests()).isZero();
    }
    long tomorrow = System.currentTimeMillis() + Duration.ofDays(1).toMillis();
    assertThat(CountSchedule.needOf(lake.metadata(), tomorrow)).isEqualTo(CountSchedule.Need.STALE);

    assertThat(count(Effort.THOROUGH)).as("files read").isEqualTo(1);
    assertThat(counts()).isEqualTo(Map.of(1, 3000L, 2, 301L));
    assertThat(CountSchedule.needOf(lake.metadata(), 2 * tomorrow))
        .isEqualTo(CountSchedule.Need.NONE);
  }

  @Test
  void growthReadsOnlyTheNewFilesAndLeavesTwoFilesOfSketches() {
    lake.copy(KEYED, rows(0, 2000));
    for (int end = 3000; end <= 4000; end += 1000) {
      insert(end - 1000, end);
      assertThat(count(Effort.ROUTINE)).as("files read").isEqualTo(1);
      assertThat(counts()).isEqualTo(Map.of(1, (long) end, 2, end / 10L));
    }
    assertThat(lake.table().statisticsFiles()).hasSize(2);
    assertThat(lake.table().snapshots()).allMatch(each -> !countsAt(each.snapshotId()).isEmpty());
    assertOnlyListedFilesAreStored();
  }

  @Test
  void massDeletesAndTruncationAreForgotten() {
    lake.copy(KEYED, rows(0, 4000));
    lake.commit(KEYED, changes(1000, 4000, id -> delete(id, null)));
    count(Effort.ROUTINE);
    assertThat(counts()).isEqualTo(Map.of(1, 1000L, 2, 100L));

    try (MergeWriter writer = lake.writer(KEYED)) {
      writer.truncate();
      lake.commit(writer, changes(5000, 6000, id -> TestChange.insert(id, -1)));
    }
    count(Effort.ROUTINE);
    assertThat(counts()).isEqualTo(Map.of(1, 1000L, 2, 1L));
  }

  @Test
  void aColumnThatIsAddedCostsNoOldFileAndOneThatIsWidenedIsNotCountedTwice() {
    lake.copy(KEYED, rows(0, 3000));
    NestedField added =
        NestedField.optional("note")
            .withId(3)
            .ofType(Types.StringType.get())
            .withInitialDefault(Literal.of("old"))
            .build();
    lake.commit(
        keyedByFirst(new Schema(ID, SCHEMA.findField(2), added)), TestChange.insert(-1L, 0, "new"));
    assertThat(count(Effort.ROUTINE)).as("files read").isEqualTo(1);
    assertThat(counts()).isEqualTo(Map.of(1, 3001L, 2, 300L, 3, 2L));

    Schema widened = new Schema(ID, optional(2, "kind", Types.LongType.get()));
    lake.commit(keyedByFirst(widened), changes(3000, 3300, id -> TestChange.insert(id, id - 3000)));
    count(Effort.ROUTINE);
    assertThat(counts()).isEqualTo(Map.of(1, 3301L, 2, 300L));
  }

  @Test
  void aCountThatIsCutShortGoesOnWhereItWasAndShowsNothingUntilThen() {
    TableSpec partitioned =
        keyedByFirst(SCHEMA, new TableSpec.Partitioning(2, Transforms.identity()));
    lake.commit(partitioned, changes(0, 700, id -> TestChange.insert(id, (int) id / 10)));
    lake.io().reset();
    try (MergeWriter writer = lake.writer(partitioned);
        DistinctCount count = writer.maintenance().nextCount(Effort.ROUTINE).orElseThrow()) {
      count.finishEarly();
      count.run();
      writer.maintenance().commit(count);
      writer.maintenance().removeAllOrphans();
    }
    assertThat(lake.io().dataFilesOpened()).isEqualTo(64);
    assertThat(counts()).isEmpty();

    assertThat(count(Effort.ROUTINE)).as("files read").isEqualTo(6);
    assertThat(counts()).isEqualTo(Map.of(1, 700L, 2, 70L));
    assertThat(lake.table().properties()).doesNotContainKey(CountState.UNFINISHED);
    assertOnlyListedFilesAreStored();
  }

  @Test
  void aResumedCopyHasTheCountsOfItsEarlierPartsAndOfTheChangesSince() {
    try (MergeWriter writer = lake.writer(KEYED);
        BulkLoad load = writer.newLoad()) {
      addPart(writer, load, 0, 1000);
      writer.stage(load, new CommitInfo(CommitInfo.Kind.COPY, "1", "half"));
      writer.maintenance().removeAllOrphans();
    }
    try (MergeWriter writer = lake.writer(KEYED);
        BulkLoad load = writer.resumeLoad()) {
      addPart(writer, load, 1000, 2000);
      writer.replaceWith(load);
      lake.cue(
          commit -> {
            throw new CommitFailedException("another writer was first");
          });
      lake.commit(writer, TestChange.insert(-1L, -1));
    }

    assertThat(counts()).isEqualTo(Map.of(1, 2001L, 2, 201L));
    assertOnlyListedFilesAreStored();
  }

  @Test
  void theCurrentSnapshotACheckpointAndATagFindCountsAfterThinningAndExpiry() {
    lake.copy(KEYED, rows(0, 1000));
    Retention thinning = new Retention(DAYS, DAYS, DAYS, SnapshotLimit.of(8));
    long pinned = 0;
    long tagged = 0;
    try (MergeWriter writer = lake.writer(KEYED)) {
      for (int commit = 0; commit < 30; commit++) {
        lake.commit(writer, update(1L, -1 - commit));
        pinned = commit == 12 ? lake.head() : pinned;
        if (commit == 5) {
          tagged = lake.head();
          lake.table().manageSnapshots().createTag("month-end", tagged).commit();
        }
        if (commit % 9 == 0) {
          count(Effort.THOROUGH);
        }
        writer.maintenance().expire(thinning, Effort.ROUTINE, Set.of(pinned));
        assertThat(counts()).containsKey(2);
      }
      assertThat(lake.table().snapshots()).hasSizeLessThan(9);
      assertThat(countsAt(pinned)).containsKey(2);
      assertThat(countsAt(tagged)).containsKey(2);

      lake.table().manageSnapshots().removeTag("month-end").commit();
      Map<Integer, Long> last = counts();
      writer.pendingCommit().reload();
      CheckpointPins none = new CheckpointPins(Set.of(), List.of());
      for (int days = 4; days < 6; days++) {
        long later = System.currentTimeMillis() + Duration.ofDays(days).toMillis();
        // Orphans stay, so that only expiry can have deleted a file.
        Retention retention = new Retention(DAYS, DAYS, Duration.ofDays(1000));
        writer
            .maintenance()
            .expire(retention, Effort.ROUTINE, none, later)
            .ifPresent(Runnable::run);
      }
      assertThat(new MainHistory(lake.metadata()).size()).isEqualTo(1);
      assertThat(counts()).isEqualTo(last);
    }
    assertOnlyListedFilesAreStored();
  }

  @Test
  void countsThatAnotherEngineExpiresOrThatAreDamagedAreMadeAgain() throws IOException {
    lake.copy(KEYED, rows(0, 1000));
    insert(1000, 1010);
    OtherEngine.expire(lake.table());
    assertThat(counts()).isEmpty();
    count(Effort.ROUTINE);
    assertThat(counts()).isEqualTo(Map.of(1, 1010L, 2, 101L));

    Files.writeString(storedFiles().get(0), "damaged");
    insert(1010, 1020);
    count(Effort.THOROUGH);
    assertThat(counts()).isEqualTo(Map.of(1, 1020L, 2, 102L));

    lake.table().updateStatistics().removeStatistics(lake.head()).commit();
    lake.table()
        .updateStatistics()
        .removeStatistics(lake.table().currentSnapshot().parentId())
        .commit();
    assertThat(count(Effort.ROUTINE)).as("files read after a user dropped the counts").isZero();
  }

  @Test
  void countsThatAnotherEngineHasLeftBeyondAGapAreBroughtForward() {
    lake.copy(KEYED, rows(0, 1000));
    lake.table().manageSnapshots().createTag("first", lake.head()).commit();
    insert(1000, 1010);
    insert(1010, 1020);
    OtherEngine.expire(lake.table());
    assertThat(counts()).isEmpty();

    assertThat(count(Effort.ROUTINE)).as("files read").isEqualTo(2);
    assertThat(counts()).isEqualTo(Map.of(1, 1020L, 2, 102L));
  }

  @Test
  void aFailureOfStatisticsFailsNoCommit() {
    try (MergeWriter writer = lake.writer(KEYED)) {
      TableFixture.load(writer, rows(0, 100), 100);
      // There is room for the manifest and its list.
      lake.io().fillUpAfter(2);
      lake.commit(writer);
      assertThat(counts()).isEmpty();

      lake.io().reset();
      try (DistinctCount count = writer.maintenance().nextCount(Effort.ROUTINE).orElseThrow()) {
        count.run();
        lake.cue(
            commit -> {
              throw new IllegalStateException("the catalog is down");
            });
        writer.maintenance().commit(count);
      }
      assertThat(writer.maintenance().nextCount(Effort.THOROUGH)).as("at once").isEmpty();
      lake.commit(writer, TestChange.insert(100L, 10));
    }
    count(Effort.ROUTINE);
    assertThat(counts()).isEqualTo(Map.of(1, 101L, 2, 11L));
  }

  @Test
  void aPurgeLeavesOnlyTheCountsOfItsCopyAndDropsACountUnderWay() {
    lake.copy(KEYED, rows(0, 100));
    insert(100, 300);
    TableSpec hiding =
        TableFixture.with(keyedByFirst(new Schema(ID)), TableSpec.PURGE_PENDING, "2");
    List<Path> tainted;
    try (MergeWriter earlier = lake.writer(KEYED);
        DistinctCount count = earlier.maintenance().nextCount(Effort.ROUTINE).orElseThrow()) {
      count.run();
      tainted = storedFiles();
      lake.copy(hiding, List.of(row(1L), row(2L)));
      lake.commit(hiding);
      StatisticsPurge.run(lake.table());
      lake.table().updateProperties().remove(TableSpec.PURGE_PENDING).commit();
      try (MergeWriter later = lake.writer(TableSpec.of(lake.table()))) {
        later.maintenance().commit(count);
      }
    }

    assertThat(tainted).hasSize(2).noneMatch(Files::exists);
    OtherEngine.expire(lake.table());
    assertThat(counts()).isEqualTo(Map.of(1, 2L));
    assertOnlyListedFilesAreStored();
  }

  @Test
  void aFileStaysIfTheCatalogHasNotReplacedItsEntry() {
    lake.copy(KEYED, rows(0, 100));
    StatisticsFile first = lake.table().statisticsFiles().get(0);
    insert(100, 300);
    count(Effort.ROUTINE);
    insert(300, 700);
    lake.cue(
        commit -> {
          commit.run();
          lake.table().updateStatistics().setStatistics(first).commit();
        });
    count(Effort.ROUTINE);

    assertThat(countsAt(first.snapshotId())).containsEntry(1, 100L);
  }

  @Test
  void loadsThatAreOpenAtOnceShareAnEighthOfTheHeap() {
    Schema wide =
        new Schema(
            IntStream.rangeClosed(1, 100)
                .mapToObj(id -> required(id, "c" + id, Types.LongType.get()))
                .toList());
    // Each sketch of so many values has a table of 64 KB.
    int rows = 2000;
    long loads = Runtime.getRuntime().maxMemory() / 8 / (100 * 65_536) + 1;
    List<Boolean> counting = new ArrayList<>();
    try (MergeWriter writer = lake.writer(keyedByFirst(wide));
        ChangeBatch ids = TestChange.batch(writer, List.of())) {
      for (int row = 0; row < rows; row++) {
        VectorValues.set(ids.vector(0), row, (long) row);
      }
      ids.vector(0).setValueCount(rows);
      for (int i = 0; i < loads; i++) {
        try (BulkLoad load = writer.newLoad()) {
          LoadSketches sketches = load.sketches().orElseThrow();
          sketches.add(Collections.nCopies(100, ids.vector(0)), rows);
          if (i == 0 || i == loads - 1) {
            counting.add(!sketches.stage(lake.metadata()).isEmpty());
          }
        }
      }
      assertThat(counting).containsExactly(true, false);
    }

    lake.copy(keyedByFirst(wide), wideRows(rows));
    assertThat(counts()).as("once their writer is closed").containsEntry(100, (long) rows);
  }

  private static List<List<Object>> wideRows(int rows) {
    return LongStream.range(0, rows).mapToObj(id -> Collections.<Object>nCopies(100, id)).toList();
  }

  /** Runs the count that is due, if any, and returns how many data files it opened. */
  private long count(Effort effort) {
    lake.io().reset();
    try (MergeWriter writer = lake.writer(TableSpec.of(lake.table()));
        DistinctCount count = writer.maintenance().nextCount(effort).orElse(null)) {
      if (count != null) {
        count.run();
        writer.maintenance().commit(count);
      }
    }
    return lake.io().dataFilesOpened();
  }

  private Map<Integer, Long> counts() {
    return countsAt(lake.head());
  }

  /** By field id, found as Trino finds them. */
  private Map<Integer, Long> countsAt(long snapshotId) {
    Table table = lake.table();
    Snapshot snapshot = table.snapshot(snapshotId);
    while (snapshot != null) {
      for (StatisticsFile entry : table.statisticsFiles()) {
        if (entry.snapshotId() == snapshot.snapshotId()) {
          assertThat(table.io().newInputFile(entry.path()).exists()).isTrue();
          return entry.blobMetadata().stream()
              .collect(
                  Collectors.toMap(
                      blob -> blob.fields().get(0),
                      blob -> Long.valueOf(blob.properties().get("ndv"))));
        }
      }
      snapshot = snapshot.parentId() == null ? null : table.snapshot(snapshot.parentId());
    }
    return Map.of();
  }

  private void assertOnlyListedFilesAreStored() {
    assertThat(storedFiles().stream().map(file -> "file://" + file))
        .hasSameElementsAs(
            lake.table().statisticsFiles().stream().map(StatisticsFile::path).toList());
  }

  private List<Path> storedFiles() {
    return lake.stored("metadata").stream()
        .filter(file -> file.toString().endsWith(".stats"))
        .toList();
  }

  private void insert(long from, long to) {
    lake.commit(KEYED, changes(from, to, id -> TestChange.insert(id, (int) id / 10)));
  }

  private static void addPart(MergeWriter writer, BulkLoad load, long from, long to) {
    List<TestChange> inserts =
        List.of(changes(from, to, id -> TestChange.insert(id, (int) id / 10)));
    try (BulkLoad.Part part = load.newPart();
        ChangeBatch batch = TestChange.batch(writer, inserts)) {
      part.write(batch);
      part.finish();
    }
  }

  private static List<List<Object>> rows(long from, long to) {
    return LongStream.range(from, to).mapToObj(id -> row(id, (int) id / 10)).toList();
  }

  private static TestChange[] changes(long from, long to, LongFunction<TestChange> change) {
    return LongStream.range(from, to).mapToObj(change).toArray(TestChange[]::new);
  }
}
