package dev.firn.writer;

import static dev.firn.writer.fixtures.TableFixture.NOTES;
import static dev.firn.writer.fixtures.TestChange.row;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.feed.ChangeFeed;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.table.BulkLoad;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.transforms.Transforms;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** A new copy leaves the unchanged rows where they are, unless their files have to go. */
class RecopyTest {
  private static final TableSpec KEYED = TableFixture.keyedByFirst(NOTES);
  private static final TableSpec KEYLESS =
      new TableSpec(NOTES, List.of(), List.of(), Set.of(), Map.of());
  private static final CommitInfo COPY = new CommitInfo(CommitInfo.Kind.COPY, "99", "");

  @TempDir Path folder;
  private TableFixture lake;
  private final List<List<Object>> rows = notes(0, 100);

  @BeforeEach
  void createTable() {
    lake = new TableFixture(folder, NOTES, 3);
  }

  @AfterEach
  void nothingIsLeftBehind() {
    try (TableFixture closing = lake) {
      assertThat(closing.orphans()).isEmpty();
    }
  }

  @Test
  void onlyWhatExceedsTheLocalSpaceGoesToStorageBeforeItIsCompared() {
    lake.copy(KEYED, rows);

    System.setProperty("firn.copy.spill-bytes", "1");
    try (MergeWriter writer = lake.writer(KEYED);
        BulkLoad load = writer.newLoad()) {
      writer.keepUnchangedRows(() -> {});
      write(writer, load, rows.subList(0, 50));
      assertThat(lake.stored("data")).hasSize(1);
      write(writer, load, rows.subList(50, rows.size()));
      assertThat(lake.stored("data")).hasSize(2);
      writer.replaceWith(load);
      writer.commit(COPY);
    } finally {
      System.clearProperty("firn.copy.spill-bytes");
    }

    assertThat(lake.stored("data")).hasSize(1);
    lake.assertHolds(rows);
  }

  @Test
  void anUnchangedTableSendsNothingToStorage() {
    rows.addAll(notes(0, 30_000));
    lake.copy(KEYLESS, rows);
    Collections.reverse(rows);
    lake.io().fillUpAfter(0);

    try (MergeWriter writer = load(KEYLESS)) {
      assertThat(writer.wouldChangeOnlyPosition("")).isTrue();
      assertThat(writer.wouldChangeOnlyPosition("another state")).isFalse();
    }
    try (MergeWriter writer = load(TableFixture.with(KEYLESS, "owner", "sales"))) {
      assertThat(writer.wouldChangeOnlyPosition("")).isFalse();
    }
    rows.remove(row(5L, "title 5", null));
    lake.io().reset();
    try (MergeWriter writer = load(KEYLESS)) {
      assertThat(writer.wouldChangeOnlyPosition("")).as("one of two equal rows is gone").isFalse();
      writer.commit(COPY);
    }

    lake.assertHolds(rows);
    assertThat(summary()).containsEntry("added-dvs", "1").doesNotContainKey("added-records");
  }

  @Test
  void theFeedReadsOnlyTheChangedRowsAndTheOthersKeepTheirLineageAndMetadata() {
    TableSpec spec = withMetadataColumns();
    rows.addAll(notes(100, 40_000));
    lake.copy(spec, rows);
    long start = lake.head();
    List<Long> lineage = OtherEngine.lineage(lake.table()).get(8L);
    rows.set(7, row(7L, "title 7", ""));
    rows.set(9, row(-1L, "new", null));

    recopy(spec);

    assertThat(summary())
        .containsEntry("added-data-files", "1")
        .containsEntry("added-records", "2")
        .containsEntry("added-position-deletes", "2");
    assertThat(lake.rows(Expressions.greaterThan(FirnColumns.SEQUENCE, 1L)))
        .map(row -> row.get(0))
        .containsExactlyInAnyOrder(-1L, 7L);
    assertThat(OtherEngine.lineage(lake.table())).containsEntry(8L, lineage);
    lake.io().reset();
    List<String> events = new ArrayList<>();
    ChangeFeed.of(lake.counted())
        .between(start, lake.head())
        .forEachRow(event -> events.add(event.get(event.size() - 3) + " " + event.get(0)));
    assertThat(events)
        .containsExactly("create -1", "update_preimage 7", "update_postimage 7", "delete 9");
    assertThat(lake.io().dataBytesRead())
        .isLessThan(Long.parseLong(summary().get("total-files-size")) / 2);
  }

  @Test
  void rowsStayThroughChangesOfSchemaThatOldFilesCanFollow() {
    lake.copy(withColumns(optional(3, "n", Types.IntegerType.get())), withLast(5));
    TableSpec wider =
        withColumns(
            optional(3, "renamed", Types.LongType.get()),
            optional(4, "added", Types.StringType.get()));
    rows.replaceAll(row -> row(row.get(0), row.get(1), 5L, null));
    rows.set(0, row(0L, "title 0", new TestChange.Rescued(5L, "5.5"), null));

    recopy(wider);

    lake.assertHolds(rows);
    assertThat(summary()).containsEntry("added-records", "1");
  }

  /** Under each of these, the old files would read as the same rows. */
  static Stream<TableSpec> specsThatNeedNewFiles() {
    return Stream.of(
        TableFixture.with(KEYED, TableSpec.PURGE_PENDING, "1"),
        withColumns(optional(4, "body", Types.StringType.get())),
        withMetadataColumns(),
        withColumns(NOTES.findField(3), optional(4, TableSpec.DELETED, Types.BooleanType.get())),
        TableFixture.keyedByFirst(NOTES, new TableSpec.Partitioning(1, Transforms.bucket(2))));
  }

  @ParameterizedTest(name = "{index}")
  @MethodSource("specsThatNeedNewFiles")
  void everyOldFileGoes(TableSpec spec) {
    lake.copy(KEYED, rows);

    recopy(spec);

    assertReplacedWhole();
  }

  @Test
  void everyOldFileGoesAfterARollbackOrAnotherEnginesChange() {
    lake.copy(KEYED, rows);
    long first = lake.head();
    lake.commit(KEYED, TestChange.delete(1L));
    lake.table().manageSnapshots().rollbackTo(first).commit();
    recopy(KEYED);
    assertReplacedWhole();

    OtherEngine.append(lake.table(), "", notes(0, 1));
    // A commit without changes is how the engine parks a table.
    lake.commit(KEYED);
    recopy(KEYED);
    assertReplacedWhole();
    lake.assertHolds(rows);

    lake.commit(KEYED);
    recopy(KEYED);
    assertThat(summary()).as("parked for another cause").doesNotContainKey("added-records");
  }

  @Test
  void everyOldFileGoesIfNearlyEveryRowDiffers() {
    lake.copy(KEYED, rows);
    rows.subList(9, 100).replaceAll(row -> row(row.get(0), "other", null));

    recopy(KEYED);

    assertReplacedWhole();
    lake.assertHolds(rows);
  }

  @Test
  void aDamagedFileIsReplacedAndTheOthersStay() throws IOException {
    lake.copy(KEYED, rows);
    Path damaged = lake.stored("data").get(0);
    List<List<Object>> more = notes(100, 150);
    lake.commit(KEYED, inserts(more).toArray(TestChange[]::new));
    rows.addAll(more);
    Files.write(damaged, new byte[(int) Files.size(damaged)]);

    recopy(KEYED);

    lake.assertHolds(rows);
    assertThat(summary()).containsEntry("added-records", "100");
  }

  @Test
  void anInterruptedCopyGoesOnAfterAnotherEngineHasMovedTheRows() {
    lake.copy(KEYED, rows);
    rows.set(3, row(3L, "staged", null));
    try (MergeWriter writer = lake.writer(KEYED)) {
      writer.keepUnchangedRows(() -> {});
      try (BulkLoad load = writer.newLoad()) {
        write(writer, load, rows.subList(0, 50));
        writer.stage(load, COPY);
      }
    }
    OtherEngine.rewrite(lake.table());

    try (MergeWriter writer = lake.writer(KEYED)) {
      writer.keepUnchangedRows(() -> {});
      BulkLoad load = writer.resumeLoad();
      write(writer, load, rows.subList(50, 100));
      writer.replaceWith(load);
      TableFixture.apply(writer, TestChange.update(4L, "from the log", null));
      writer.commit(COPY);
    }

    rows.set(4, row(4L, "from the log", null));
    lake.assertHolds(rows);
    assertThat(summary()).containsEntry("added-records", "2");
  }

  /** Some catalogs take one snapshot in an update, and limit the size of metadata. */
  @Test
  void aLongCopyStagesOneSnapshotAtATimeAndKeepsFew() {
    lake.copy(KEYED, notes(0, 3));
    lake.commit(KEYED, TestChange.update(1L, "has a deletion vector", null));
    List<List<Object>> before = lake.rows(Expressions.alwaysTrue());
    try (MergeWriter writer = lake.writer(KEYED);
        BulkLoad load = writer.newLoad()) {
      for (List<Object> row : rows.subList(0, 50)) {
        long sequence = lake.metadata().lastSequenceNumber();
        write(writer, load, List.of(row));
        writer.stage(load, new CommitInfo(CommitInfo.Kind.COPY, "99", "up to " + row.get(0)));
        assertThat(lake.metadata().lastSequenceNumber()).isEqualTo(sequence + 1);
      }
    }
    assertThat(lake.table().snapshots()).hasSizeLessThan(30);
    assertThat(lake.orphans()).isEmpty();
    lake.assertHolds(before);

    try (MergeWriter writer = lake.writer(KEYED)) {
      writer.replaceWith(writer.resumeLoad());
      writer.commit(COPY);
    }
    lake.assertHolds(rows.subList(0, 50));
  }

  @Test
  void aComparisonThatKeepsLosingToAnotherEngineGivesWay() {
    lake.copy(KEYED, rows);
    for (int i = 0; i < 4; i++) {
      lake.cue(
          commit -> {
            OtherEngine.rewrite(lake.table());
            commit.run();
          });
    }

    recopy(KEYED);

    assertReplacedWhole();
    lake.assertHolds(rows);
  }

  @Test
  void aCancelledComparisonChangesNothing() {
    lake.copy(KEYED, rows);
    long head = lake.head();

    try (MergeWriter writer = lake.writer(KEYED)) {
      writer.keepUnchangedRows(
          () -> {
            throw new CancellationException();
          });
      TableFixture.load(writer, rows, 100);
      assertThatThrownBy(() -> writer.commit(COPY)).isInstanceOf(CancellationException.class);
    }

    assertThat(lake.head()).isEqualTo(head);
  }

  private void recopy(TableSpec spec) {
    try (MergeWriter writer = load(spec)) {
      writer.commit(COPY);
    }
  }

  private MergeWriter load(TableSpec spec) {
    MergeWriter writer = lake.writer(spec);
    writer.keepUnchangedRows(() -> {});
    TableFixture.load(writer, rows, 20_000);
    return writer;
  }

  private void assertReplacedWhole() {
    assertThat(summary())
        .containsEntry("added-records", "100")
        .containsEntry("total-records", "100")
        .containsEntry("total-delete-files", "0");
  }

  private Map<String, String> summary() {
    return lake.table().currentSnapshot().summary();
  }

  private List<List<Object>> withLast(Object value) {
    return rows.stream().map(row -> row(row.get(0), row.get(1), value)).toList();
  }

  private static TableSpec withMetadataColumns() {
    List<NestedField> fields = new ArrayList<>(NOTES.columns());
    FirnColumns.METADATA_COLUMNS.forEach(
        column -> fields.add(optional(fields.size() + 1, column.name(), column.type())));
    return TableFixture.keyedByFirst(new Schema(fields));
  }

  /** The key, the title, and other columns. */
  private static TableSpec withColumns(NestedField... others) {
    return TableFixture.keyedByFirst(
        new Schema(Stream.concat(NOTES.columns().stream().limit(2), Stream.of(others)).toList()));
  }

  private static void write(MergeWriter writer, BulkLoad load, List<List<Object>> some) {
    try (BulkLoad.Part part = load.newPart();
        ChangeBatch batch = TestChange.batch(writer, inserts(some))) {
      part.write(batch);
      part.finish();
    }
  }

  private static List<TestChange> inserts(List<List<Object>> some) {
    return some.stream().map(row -> new TestChange(Operation.INSERT, row)).toList();
  }

  private static List<List<Object>> notes(long from, long to) {
    return new ArrayList<>(
        LongStream.range(from, to).mapToObj(id -> row(id, "title " + id, null)).toList());
  }
}
