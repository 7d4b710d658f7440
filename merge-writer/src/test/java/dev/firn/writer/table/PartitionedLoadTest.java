package dev.firn.writer.table;

import static dev.firn.writer.fixtures.TableFixture.NOTES;
import static dev.firn.writer.fixtures.TestChange.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.feed.TableRows;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import org.apache.iceberg.transforms.Transforms;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A load makes about a file per partition, in whatever order and parts its rows come. */
class PartitionedLoadTest {
  private static final String SPILL_BYTES = "firn.copy.spill-bytes";
  private static final int BATCH_ROWS = 500;
  private static final TableSpec SPEC =
      TableFixture.keyedByFirst(NOTES, new TableSpec.Partitioning(2, Transforms.identity()));

  private final List<List<Object>> rows = Collections.synchronizedList(new ArrayList<>());
  private TableFixture lake;
  private MergeWriter writer;
  private BulkLoad load;

  @BeforeEach
  void open(@TempDir Path folder) {
    lake = new TableFixture(folder, NOTES, 3);
    writer = lake.writer(SPEC);
    load = writer.newLoad();
  }

  @AfterEach
  void nothingIsLeftBehind() {
    System.clearProperty(SPILL_BYTES);
    try (TableFixture closing = lake) {
      load.close();
      writer.close();
      assertThat(closing.orphans()).isEmpty();
    }
  }

  @Test
  void partsOfRandomRowsMakeOneSortedFileInEachPartition() {
    // Small enough for the later rows to be compressed.
    System.setProperty(SPILL_BYTES, "2000000");
    int partitions = 420;
    ParallelTasks.forEach(List.of(2, 0, 1), 3, part -> addPart(part, 3000, partitions));
    try (BulkLoad.Part unfinished = load.newPart()) {
      write(unfinished, List.of(insert(-1L, "p0", "never finished")));
    }

    assertThat(commit()).isEqualTo(partitions);
    for (TableRows file : TableRows.current(lake.table()).byFile()) {
      List<Long> ids = new ArrayList<>();
      file.forEachRow(values -> ids.add((Long) values.get(0)));
      assertThat(ids).isSorted();
    }
  }

  @Test
  void aPartLargerThanTheDiskWritesFilesOfItsOwnAndKeepsThemOpen() {
    System.setProperty(SPILL_BYTES, "30000");
    addPart(0, 5000, 10);

    assertThat(lake.stored("data")).hasSize(10);
    assertThat(commit()).isBetween(10, 20);
  }

  @Test
  void finishedPartsSayWhenTheyHaveUsedUpTheirSpace() {
    System.setProperty(SPILL_BYTES, "100000");
    int parts = 0;
    while (!load.isFull()) {
      addPart(parts++, BATCH_ROWS, 5);
      assertThat(parts).isLessThan(30);
    }
    assertThat(parts).isGreaterThan(2);
    assertThat(lake.stored("data")).isEmpty();

    assertThat(writer.stage(load, new CommitInfo(CommitInfo.Kind.COPY, "1", "some"))).isTrue();
    assertThat(load.hasWaitingRows()).isFalse();
    load.close();
    writer.close();
    writer = lake.writer(SPEC);
    load = writer.resumeLoad();
    addPart(parts, BATCH_ROWS, 5);

    assertThat(commit()).isEqualTo(10);
  }

  @Test
  void loadsShareTheSpaceOfTheirCacheFolder() {
    System.setProperty(SPILL_BYTES, "100000");
    addPart(0, BATCH_ROWS, 5);
    assertThat(load.isFull()).isFalse();

    try (BulkLoad other = writer.newLoad()) {
      for (long id = 0; id < 1000; id++) {
        try (BulkLoad.Part part = other.newPart()) {
          write(part, List.of(insert(id, "p0", "of another load")));
          part.finish();
        }
      }
      assertThat(load.isFull()).isTrue();
    }

    assertThat(load.isFull()).isFalse();
  }

  @Test
  void aFailedFlushLosesNoRowAndRepeatsNone() {
    addPart(0, BATCH_ROWS, 20);
    lake.io().fillUpAfter(7);
    assertThatThrownBy(load::flush).isInstanceOf(UncheckedIOException.class);
    lake.io().reset();

    assertThat(commit()).isEqualTo(20);
  }

  /** One partition is null, and the last row has a rescued value. */
  private void addPart(int number, int size, int partitions) {
    Random random = new Random(number);
    List<TestChange> changes = new ArrayList<>();
    for (long id : LongStream.range(0, size).map(i -> (long) number * size + i).toArray()) {
      int partition = random.nextInt(partitions);
      Object body = id % size == size - 1 ? new TestChange.Rescued(null, "exact") : "text " + id;
      changes.add(insert(id, partition == 1 ? null : "p" + partition, body));
    }
    Collections.shuffle(changes.subList(0, size - 1), random);
    try (BulkLoad.Part part = load.newPart()) {
      for (int from = 0; from < size; from += BATCH_ROWS) {
        write(part, changes.subList(from, from + BATCH_ROWS));
      }
      part.finish();
    }
    changes.forEach(change -> rows.add(change.values()));
  }

  private void write(BulkLoad.Part part, List<TestChange> changes) {
    try (ChangeBatch batch = TestChange.batch(writer, changes)) {
      part.write(batch);
    }
  }

  /** Returns the number of files. */
  private int commit() {
    writer.replaceWith(load);
    writer.commit(new CommitInfo(CommitInfo.Kind.COPY, "1", ""));
    lake.assertHolds(rows);
    return OtherEngine.files(lake.table()).size();
  }
}
