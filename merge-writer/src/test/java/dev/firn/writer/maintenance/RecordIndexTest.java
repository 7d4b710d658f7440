package dev.firn.writer.maintenance;

import static dev.firn.writer.fixtures.TableFixture.NOTES;
import static dev.firn.writer.fixtures.TableFixture.ROUTINE;
import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.columnar.keys.KeyList;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.RecordIndexes;
import dev.firn.writer.fixtures.RecordIndexes.Damage;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.recordindex.RecordIndex;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.TableSpec.Partitioning;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.LongFunction;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.transforms.Transforms;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** When maintenance writes a record index, and that no state of it hides a row. */
class RecordIndexTest {
  private static final String MAX_ENTRIES = "firn.record-index.max-entries";
  private static final int PARTITIONS = 10;
  private static final int ROWS = 200;
  private static final Partitioning BY_TITLE = new Partitioning(2, Transforms.identity());
  private static final TableSpec SPEC = TableFixture.keyedByFirst(NOTES, BY_TITLE);

  @TempDir Path folder;

  private final List<List<Object>> rows = new ArrayList<>();
  private TableFixture lake;
  private long nextOddKey = 101;

  @BeforeEach
  void createTable() {
    lake = new TableFixture(folder, NOTES, 3);
  }

  @AfterEach
  void closeTable() {
    lake.close();
  }

  @Test
  void aLostOrDamagedIndexCostsOnlyRequestsAndIsWrittenAgain() {
    copyAndIndex();
    for (Damage damage : Damage.values()) {
      damage.applyTo(onlyIndexFile());

      assertThat(readsOfColdDelete(12)).as("%s", damage).isGreaterThanOrEqualTo(PARTITIONS);
      maintain(SPEC);

      onlyIndexFile();
      assertThat(readsOfColdInsert()).as("%s", damage).isLessThan(PARTITIONS);
    }
    lake.table().updateProperties().set(TableSpec.RECORD_INDEX, "../x:1:2,").commit();
    assertThat(readsOfColdDelete(1)).isGreaterThanOrEqualTo(PARTITIONS);
    maintain(SPEC);
    assertThat(readsOfColdInsert()).isLessThan(PARTITIONS);
    lake.assertHolds(rows);
  }

  @Test
  void anIndexOfAnotherKeyIsNotAsked() {
    copyAndIndex();
    Schema schema =
        new Schema(
            NOTES.columns().get(0),
            NOTES.columns().get(1),
            required(3, "body", Types.StringType.get()));
    TableSpec byBody = new TableSpec(schema, List.of(3), List.of(BY_TITLE), Set.of(), Map.of());
    Path first = onlyIndexFile();

    lake.commit(byBody, delete(0L, null, rows.remove(150).get(2)));
    maintain(byBody);
    lake.deleteCache();
    lake.commit(byBody, delete(0L, null, rows.remove(151).get(2)));

    lake.assertHolds(rows);
    assertThat(onlyIndexFile()).isNotEqualTo(first);
  }

  @Test
  void aWidenedKeyFindsTheRowsOfNarrowFilesBeforeAndAfterTheyAreIndexedAgain() {
    List<Types.NestedField> columns = new ArrayList<>(NOTES.columns());
    columns.set(0, required(1, "id", Types.IntegerType.get()));
    Schema narrow = new Schema(columns);
    TableSpec byInt = TableFixture.keyedByFirst(narrow, BY_TITLE);
    lake.close();
    folder = folder.resolve("narrow");
    lake = new TableFixture(folder, narrow, 3);
    IntStream.range(-ROWS / 2, ROWS / 2).forEach(id -> rows.add(row(id, tenant(id), "body")));
    lake.copy(byInt, rows);
    maintain(byInt);
    rows.replaceAll(old -> row(((Integer) old.get(0)).longValue(), old.get(1), old.get(2)));

    readsOfColdDelete(1);
    maintain(SPEC);

    assertThat(readsOfColdDelete(1)).isBetween(1L, 3L);
    assertThat(readsOfColdCommit(delete(rows.remove(ROWS / 4).get(0)))).isBetween(1L, 3L);
    lake.assertHolds(rows);
  }

  @Test
  void fullIndexFilesStayApartAndAreMergedOnceMostOfTheirDataFilesAreGone() {
    int partitions = 3 * PARTITIONS;
    System.setProperty(MAX_ENTRIES, "100");
    try {
      copy(SPEC, 10 * partitions, id -> "p" + id % partitions);
      maintain(SPEC);
      assertThat(entriesOfIndexFiles()).containsExactly(100, 100, 100);
      assertThat(readsOfColdInsert()).isLessThan(3);

      deleteFromEmptyDisk(values -> !((String) values.get(1)).matches("p.*[159]"));
      maintain(SPEC);
      assertThat(entriesOfIndexFiles()).containsExactly(90);
    } finally {
      System.clearProperty(MAX_ENTRIES);
    }

    assertThat(readsOfColdInsert()).isLessThan(3);
    deleteFromEmptyDisk(values -> (Long) values.get(0) % 7 != 0);
    lake.assertHolds(rows);
  }

  @Test
  void indexFilesAreSearchedSideBySideOnlyAsFarAsMemoryAllows() {
    System.setProperty(MAX_ENTRIES, "100");
    try {
      copy(SPEC, ROWS, id -> "p" + id % (2 * PARTITIONS));
      maintain(SPEC);
    } finally {
      System.clearProperty(MAX_ENTRIES);
    }

    assertThat(threadsThatSearchFor(10)).isEqualTo(2);
    assertThat(threadsThatSearchFor(4_000_000)).isEqualTo(1);
  }

  @Test
  void anotherEnginesRewriteIsSearchedWithoutTheIndexAndThenIndexed() {
    copyAndIndex();
    Path first = onlyIndexFile();
    OtherEngine.compact(lake.table());

    assertThat(readsOfColdDelete(1)).isGreaterThanOrEqualTo(PARTITIONS);
    maintain(SPEC);

    assertThat(onlyIndexFile()).isNotEqualTo(first);
    assertThat(readsOfColdDelete(1)).isLessThan(PARTITIONS);
    lake.assertHolds(rows);
  }

  @Test
  void aTableWhosePartitionsFollowItsKeyGetsNoneAndLosesTheOneItHad() {
    copyAndIndex();

    copy(SPEC, ROWS, id -> "p" + id * PARTITIONS / ROWS);
    maintain(SPEC);
    assertThat(RecordIndexes.storedFiles(lake)).isEmpty();
    assertThat(lake.table().properties()).doesNotContainKey(TableSpec.RECORD_INDEX);

    TableSpec buckets =
        TableFixture.keyedByFirst(NOTES, new Partitioning(1, Transforms.bucket(PARTITIONS)));
    copy(buckets, ROWS, id -> "any");
    maintain(buckets);
    assertThat(RecordIndexes.storedFiles(lake)).isEmpty();
  }

  @Test
  void newFilesAreMergedIntoASmallIndexFileAndLeaveALargeOneAlone() {
    copy(SPEC, 20_000, RecordIndexTest::tenant);
    maintain(SPEC);
    Path large = onlyIndexFile();

    for (long sync = 1; sync <= 3; sync++) {
      lake.commit(SPEC, insertIntoEachPartition(-100 * sync));
      maintain(SPEC);
      assertThat(RecordIndexes.storedFiles(lake)).hasSize(2).contains(large);
    }
    try (MergeWriter writer = lake.writer(SPEC)) {
      writer.maintenance().removeAllOrphans();
    }

    assertThat(RecordIndexes.storedFiles(lake)).hasSize(2);
    // Only the merge has kept the keys of the first of those syncs.
    rows.removeIf(values -> values.get(0).equals(-95L));
    assertThat(readsOfColdCommit(delete(-95L))).isBetween(1L, 3L);
    assertThat(readsOfColdDelete(1)).isBetween(1L, 3L);
    lake.assertHolds(rows);
  }

  @Test
  void aJobThatIsCutShortLandsWhatItHasRead() {
    copy(SPEC, ROWS, RecordIndexTest::tenant);
    try (MergeWriter writer = lake.writer(SPEC);
        MaintenanceJob job = writer.maintenance().nextJob(ROUTINE, Long.MAX_VALUE).orElseThrow()) {
      job.finishEarly();
      job.run();
      writer.maintenance().commit(job);
      assertThat(writer.maintenance().plan(ROUTINE, Long.MAX_VALUE, Set.of()).foundCompact())
          .isFalse();
    }
    assertThat(indexProperty()).contains(":" + ROWS / PARTITIONS + ":");

    try (MergeWriter writer = lake.writer(SPEC)) {
      RecordIndexes.maintain(writer);
      assertThat(writer.maintenance().plan(ROUTINE, Long.MAX_VALUE, Set.of()).foundCompact())
          .isTrue();
    }
    assertThat(indexProperty()).contains(":" + ROWS + ":").doesNotContain(",");
  }

  @Test
  void aJobLeavesNoFileIfAPurgeHasBegunAndIsNotRepeatedAtOnceIfItFails() {
    copy(SPEC, ROWS, RecordIndexTest::tenant);
    try (MergeWriter writer = lake.writer(SPEC)) {
      lake.io().fillUpAfter(0);
      RecordIndexes.maintain(writer);
      lake.io().reset();
      assertThat(writer.maintenance().nextJob(ROUTINE, Long.MAX_VALUE)).isEmpty();
    }
    try (MergeWriter writer = lake.writer(SPEC);
        MaintenanceJob job = writer.maintenance().nextJob(ROUTINE, Long.MAX_VALUE).orElseThrow()) {
      job.run();
      onlyIndexFile();
      lake.table().updateProperties().set(TableSpec.PURGE_PENDING, "1").commit();
      writer.maintenance().commit(job);
    }

    assertThat(RecordIndexes.storedFiles(lake)).isEmpty();
    assertThat(lake.table().properties()).doesNotContainKey(TableSpec.RECORD_INDEX);
  }

  @Test
  void theIndexIsDeletedWithoutAListing() {
    copyAndIndex();
    onlyIndexFile();

    MergeWriter.deleteIndex(lake.table(), lake.cache());

    assertThat(RecordIndexes.storedFiles(lake)).isEmpty();
  }

  @Test
  void aWriterThatKeepsRunningIndexesSeldomAndEndsUpWithAllKeysOnItsDisk() {
    copy(SPEC, ROWS, RecordIndexTest::tenant);
    lake.deleteCache();
    try (MergeWriter writer = lake.writer(SPEC)) {
      RecordIndexes.maintain(writer);
      String indexed = indexProperty();
      lake.commit(writer, insertIntoEachPartition(-100));
      RecordIndexes.maintain(writer);
      assertThat(indexProperty()).isEqualTo(indexed);

      for (int lookup = 0; lookup < 25; lookup++) {
        TableFixture.apply(writer, delete(101L));
        writer.spill();
      }
      lake.io().reset();
      TableFixture.apply(writer, delete(103L));
      writer.spill();
      assertThat(lake.io().requests()).isZero();
    }
  }

  private static String tenant(long id) {
    return "p" + Math.floorMod(id, PARTITIONS);
  }

  /** The keys are even, so that an odd one is within every file's bounds and in none. */
  private void copy(TableSpec spec, int count, LongFunction<String> title) {
    rows.clear();
    LongStream.range(0, count).forEach(n -> rows.add(row(2 * n, title.apply(n), "body " + n)));
    lake.copy(spec, rows);
  }

  private void copyAndIndex() {
    copy(SPEC, ROWS, RecordIndexTest::tenant);
    maintain(SPEC);
  }

  private void maintain(TableSpec spec) {
    try (MergeWriter writer = lake.writer(spec)) {
      RecordIndexes.maintain(writer);
    }
  }

  private TestChange[] insertIntoEachPartition(long first) {
    List<TestChange> changes =
        LongStream.range(first, first + 2 * PARTITIONS)
            .mapToObj(id -> insert(id, tenant(id), "new"))
            .toList();
    changes.forEach(change -> rows.add(change.values()));
    return changes.toArray(TestChange[]::new);
  }

  private long readsOfColdDelete(int count) {
    List<List<Object>> gone = rows.subList(ROWS / 2, ROWS / 2 + count);
    TestChange[] changes = gone.stream().map(old -> delete(old.get(0))).toArray(TestChange[]::new);
    gone.clear();
    return readsOfColdCommit(changes);
  }

  private void deleteFromEmptyDisk(Predicate<List<Object>> gone) {
    readsOfColdCommit(
        rows.stream().filter(gone).map(old -> delete(old.get(0))).toArray(TestChange[]::new));
    rows.removeIf(gone);
  }

  private int threadsThatSearchFor(int count) {
    KeyList keys = new KeyList();
    IntStream.range(0, count).forEach(unused -> keys.endKey());
    Set<Thread> threads = ConcurrentHashMap.newKeySet();
    try (MergeWriter writer = lake.writer(SPEC)) {
      MergeContext work = writer.pendingCommit().withFiles(context -> context);
      new RecordIndex(lake::metadata, lake::io)
          .keysByFile(
              work.layout(),
              work.files().live(),
              keys,
              files -> {
                threads.add(Thread.currentThread());
                Overlap.beforeWaiting();
                return new int[] {0};
              });
    }
    return threads.size();
  }

  private List<Integer> entriesOfIndexFiles() {
    return Stream.of(indexProperty().split(",", -1))
        .map(ref -> Integer.valueOf(ref.split(":", -1)[1]))
        .toList();
  }

  private long readsOfColdInsert() {
    TestChange change = insert(nextOddKey, "p0", "new");
    nextOddKey += 2;
    rows.add(change.values());
    return readsOfColdCommit(change);
  }

  private long readsOfColdCommit(TestChange... changes) {
    lake.deleteCache();
    lake.io().reset();
    lake.commit(SPEC, changes);
    return lake.io().dataFilesOpened();
  }

  private String indexProperty() {
    return lake.table().properties().get(TableSpec.RECORD_INDEX);
  }

  private Path onlyIndexFile() {
    assertThat(RecordIndexes.storedFiles(lake)).hasSize(1);
    return RecordIndexes.storedFiles(lake).get(0);
  }
}
