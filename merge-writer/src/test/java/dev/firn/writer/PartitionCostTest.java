package dev.firn.writer;

import static dev.firn.writer.fixtures.TableFixture.NOTES;
import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static dev.firn.writer.fixtures.TestChange.update;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.writer.fixtures.ColdStore;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.TableSpec.Partitioning;
import dev.firn.writer.spec.WriterSettings;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.LongStream;
import org.apache.iceberg.transforms.Transforms;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What changes cost does not grow with the number of partitions. */
class PartitionCostTest {
  private static final int ROWS = 3000;
  private static final Partitioning BY_TITLE = new Partitioning(2, Transforms.identity());
  private static final TableMaintenance.Retention NO_HISTORY =
      new TableMaintenance.Retention(Duration.ZERO, Duration.ZERO, Duration.ofDays(1));

  enum Layout {
    /** Each partition has a range of keys. */
    DAY,
    /** Each has keys from everywhere, and a column outside the key decides it. */
    TENANT,
    BUCKET;

    TableSpec spec(int partitions) {
      return TableFixture.keyedByFirst(
          NOTES, this == BUCKET ? new Partitioning(1, Transforms.bucket(partitions)) : BY_TITLE);
    }

    String title(long id, int partitions) {
      return "p" + (this == DAY ? id * partitions / ROWS : id % partitions);
    }
  }

  private record Requests(long cold, long warm) {}

  @TempDir Path folder;

  @ParameterizedTest
  @EnumSource
  void tenTimesThePartitionsTakeAtMostHalfAgainTheRequests(Layout layout) {
    Requests few = requests(layout, 30);
    Requests many = requests(layout, 300);

    assertThat(many.cold).as("%s, %s", few, many).isLessThanOrEqualTo(few.cold * 3 / 2);
    assertThat(many.warm).as("%s, %s", few, many).isLessThanOrEqualTo(few.warm * 3 / 2);
  }

  @Test
  void aColdLookupFindsRowsOutsideThePartitionsThatTheChangesName() {
    TableSpec spec = TableFixture.keyedByFirst(NOTES, BY_TITLE);
    try (TableFixture lake = new TableFixture(folder, NOTES, 3)) {
      lake.copy(spec, List.of(row(1L, "a", "x"), row(2L, "b", "x"), row(3L, "c", "x")));

      lake.commit(spec, update(1L, "b", TestChange.ABSENT), delete(3L));
      lake.deleteCache();
      lake.commit(Layout.BUCKET.spec(4), insert(2L, "d", "y"));

      lake.assertRows(row(1L, "b", "x"), row(2L, "d", "y"));
    }
  }

  @Test
  void aSearchOfAllPartitionsBeginsWithTheLargestFilesAndEndsOnceItHasTheKeys() {
    TableSpec spec = TableFixture.keyedByFirst(NOTES, BY_TITLE);
    List<List<Object>> rows = new ArrayList<>();
    // One tenant has half of the rows, and the others have keys on both sides of the deleted one.
    LongStream.range(0, 800)
        .forEach(id -> rows.add(row(id, "p" + (id >= 200 && id < 600 ? 50 : id % 100), "x")));
    try (TableFixture lake = new TableFixture(folder, NOTES, 3)) {
      lake.copy(spec, rows);

      assertThat(coldRequests(lake, spec, delete(rows.remove(400).get(0)))).isLessThan(25);

      // Keys of small files are found by later steps.
      for (int id = 100; id < 200; id += 33) {
        rows.set(id, row((long) id, "moved", "y"));
        coldRequests(lake, spec, update((long) id, "moved", "y"));
      }
      lake.assertHolds(rows);
    }
  }

  @Test
  void aLargeBatchOpensOnlyItsOwnPartitions() {
    TableSpec spec = TableFixture.keyedByFirst(NOTES, BY_TITLE);
    List<List<Object>> rows = new ArrayList<>();
    List<TestChange> updates = new ArrayList<>();
    for (long id = 0; id < 9000; id++) {
      rows.add(row(id, id % 20 == 0 ? "p" + id / 20 % 30 : "large", "x"));
      if (id % 20 != 0) {
        updates.add(update(id, "large", "y"));
      }
    }
    try (TableFixture lake = new TableFixture(folder, NOTES, 3)) {
      lake.copy(spec, rows);

      assertThat(coldRequests(lake, spec, updates.toArray(TestChange[]::new))).isLessThan(10);
    }
  }

  @Test
  void aDeleteWithoutAKeyOpensOnlyItsOwnPartition() {
    TableSpec spec = new TableSpec(NOTES, List.of(), List.of(BY_TITLE), Set.of(), Map.of());
    List<List<Object>> rows = new ArrayList<>();
    LongStream.range(0, 300).forEach(id -> rows.add(row(id, "p" + id % 30, "x")));
    try (TableFixture lake = new TableFixture(folder, NOTES, 3)) {
      lake.copy(spec, rows);
      lake.commit(spec, delete(rows.remove(150).toArray()));
      long forOne = lake.io().dataFilesOpened();

      for (int row = 100; row < 104; row++) {
        lake.io().reset();
        lake.commit(spec, delete(rows.remove(row).toArray()));
        assertThat(lake.io().dataFilesOpened()).isEqualTo(forOne);
      }
      lake.assertHolds(rows);
    }
  }

  @Test
  void aCommitThatIsSpilledManyTimesHasOneFileForEachPartition() {
    int partitions = 40;
    int spills = 6;
    Map<Long, List<Object>> rows = new TreeMap<>();
    try (TableFixture lake = new TableFixture(folder, NOTES, 3);
        MergeWriter writer = lake.writer(Layout.TENANT.spec(partitions), 1)) {
      for (long spill = 0; spill < spills; spill++) {
        // Each changes half of the rows of the one before.
        List<TestChange> changes = new ArrayList<>();
        for (long id = spill * partitions; id < (spill + 2) * partitions; id++) {
          changes.add(insert(id, Layout.TENANT.title(id, partitions), "spill " + spill));
          rows.put(id, changes.get(changes.size() - 1).values());
        }
        TableFixture.apply(writer, changes.toArray(TestChange[]::new));
      }
      lake.commit(writer);

      assertThat(OtherEngine.files(lake.table())).hasSize(partitions);
      lake.commit(writer, delete(100L));
      rows.remove(100L);
      lake.assertHolds(List.copyOf(rows.values()));
      assertThat(lake.orphans()).isEmpty();
    }
  }

  /** The requests for data files of a commit to an object store, from an empty disk. */
  private static long coldRequests(TableFixture lake, TableSpec spec, TestChange... changes) {
    lake.deleteCache();
    WriterSettings settings =
        new WriterSettings(TableFixture.PIPELINE, lake.cache(), TableFixture.ROOMY);
    try (ColdStore store = new ColdStore();
        MergeWriter writer =
            MergeWriter.open(store.open(lake.table()), spec, settings, lake.allocator())) {
      lake.commit(writer, changes);
      return store.dataRequests();
    }
  }

  /** Of a sync from an empty disk, and of a service's next commit, each with its maintenance. */
  private Requests requests(Layout layout, int partitions) {
    Map<Long, List<Object>> rows = new TreeMap<>();
    LongStream.range(0, ROWS)
        .forEach(id -> rows.put(id, row(id, layout.title(id, partitions), "")));
    TableSpec spec = layout.spec(partitions);
    try (TableFixture lake = new TableFixture(folder.resolve("of" + partitions), NOTES, 3)) {
      lake.copy(spec, List.copyOf(rows.values()));
      lake.deleteCache();
      lake.io().reset();
      List<Long> requests = new ArrayList<>();
      try (MergeWriter writer = lake.writer(spec)) {
        for (int round = 0; round < 2; round++) {
          lake.commit(writer, changes(layout, partitions, round, rows));
          lake.compact(writer, TableFixture.ROUTINE);
          writer
              .maintenance()
              .expire(NO_HISTORY, TableMaintenance.Effort.ROUTINE, Set.of())
              .ifPresent(Runnable::run);
          requests.add(lake.io().requests());
          lake.io().reset();
        }
      }
      lake.assertHolds(List.copyOf(rows.values()));
      return new Requests(requests.get(0), requests.get(1));
    }
  }

  private static TestChange[] changes(
      Layout layout, int partitions, int round, Map<Long, List<Object>> rows) {
    List<TestChange> changes = new ArrayList<>();
    for (long i = 0; i < 4; i++) {
      long updated = 400 + 601 * i + 10 * round;
      changes.add(update(updated, layout.title(updated, partitions), "updated"));
      long added = ROWS + 10 * round + i;
      changes.add(insert(added, layout.title(ROWS - 1, partitions), "new"));
      changes.forEach(change -> rows.put((Long) change.values().get(0), change.values()));
    }
    List<Object> gone = rows.remove(1525L + round);
    // A tenant is known only from the old row, which not every source sends.
    changes.add(layout == Layout.TENANT ? delete(gone.toArray()) : delete(gone.get(0)));
    return changes.toArray(TestChange[]::new);
  }
}
