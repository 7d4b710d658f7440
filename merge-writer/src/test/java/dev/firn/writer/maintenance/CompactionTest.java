package dev.firn.writer.maintenance;

import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static dev.firn.writer.fixtures.TestChange.update;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.table.CommittedPosition;
import dev.firn.feed.TableRows;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.spec.TableSpec;
import java.math.BigInteger;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.stream.LongStream;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.transforms.Transforms;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CompactionTest {
  private static final TableSpec SPEC = TableFixture.keyedByFirst(TableFixture.NOTES);

  @TempDir Path folder;
  private TableFixture lake;
  private MergeWriter writer;

  @AfterEach
  void nothingIsLeftBehind() {
    try (TableFixture closing = lake) {
      writer.close();
      assertThat(closing.orphans()).isEmpty();
    }
  }

  @ParameterizedTest(name = "v{0}")
  @ValueSource(ints = {2, 3})
  void carriesOverTheDeletesThatArriveWhileItRuns(int version) {
    open(version, SPEC);
    lake.commit(writer, insert(5L, "e", null), insert(1L, "a", null), insert(3L, "c", null));
    lake.commit(writer, insert(4L, "d", null), insert(2L, "b", null), delete(3L));

    try (Compaction compaction = start()) {
      String position = lake.commit(writer, update(2L, "b2", null), delete(5L));
      TableFixture.apply(writer, update(1L, "not yet", null));
      assertThat(writer.maintenance().commit(compaction)).isTrue();
      assertThat(lake.table().currentSnapshot().summary())
          .containsEntry(CommittedPosition.KIND, "compact")
          .containsEntry(CommittedPosition.POSITION, position)
          .containsEntry("total-position-deletes", "2");
    }
    lake.assertRows(row(1L, "a", null), row(2L, "b2", null), row(4L, "d", null));

    lake.commit(writer, update(4L, TestChange.ABSENT, "kept"));
    lake.assertRows(row(1L, "not yet", null), row(2L, "b2", null), row(4L, "d", "kept"));
  }

  @Test
  void givesWayToAnotherEnginesCompactionEvenIfThatTookItsFiles() {
    twoFiles();
    try (Compaction compaction =
        writer.maintenance().nextCompaction(TableFixture.THOROUGH, Long.MAX_VALUE).orElseThrow()) {
      OtherEngine.compact(lake.table());
      compaction.run();
      assertThat(writer.maintenance().commit(compaction)).isFalse();
    }
    lake.commit(writer, delete(1L));
    lake.assertRows(row(2L, "b", null));
  }

  @Test
  void aFailureLeavesTheWriterAndTheTableAsTheyWere() {
    twoFiles();
    lake.io().fillUpAfter(0);
    try (Compaction compaction = start()) {
      lake.io().reset();
      assertThatThrownBy(() -> writer.maintenance().commit(compaction))
          .isInstanceOf(Compaction.FailedException.class)
          .hasMessageContaining("No space left");
    }
    lake.commit(writer, insert(3L, "c", null));
    assertThat(lake.compact(writer, TableFixture.THOROUGH)).isEqualTo(3);
    lake.assertRows(row(1L, "a", null), row(2L, "b", null), row(3L, "c", null));
  }

  @Test
  void twoCompactionsNeverShareAFile() {
    twoFiles();
    try (Compaction first = start()) {
      assertThat(first.inputs()).hasSize(2);
      assertThat(writer.maintenance().nextCompaction(TableFixture.THOROUGH, Long.MAX_VALUE))
          .isEmpty();
    }
    assertThat(lake.compact(writer, TableFixture.THOROUGH)).isEqualTo(2);
  }

  @Test
  void aTableThatWasRolledBackIsLeftAlone() {
    twoFiles();
    long earlier = lake.head();
    lake.commit(writer, insert(3L, "c", null));
    writer.close();
    lake.table().manageSnapshots().rollbackTo(earlier).commit();

    writer = lake.writer(SPEC);

    assertThat(lake.compact(writer, TableFixture.THOROUGH)).isZero();
    assertThat(
            writer
                .maintenance()
                .expire(
                    new TableMaintenance.Retention(Duration.ZERO, Duration.ZERO, Duration.ZERO),
                    TableMaintenance.Effort.THOROUGH,
                    Set.of()))
        .isEmpty();
  }

  @Test
  @Tag("slow")
  void routineKeepsFilesAndManifestsFewAndInKeyOrderAtABoundedCost() {
    open(3, SPEC);
    int commits = 70;
    int rowsEach = 1100;
    long rewritten = 0;
    for (long commit = 0; commit < commits; commit++) {
      long offset = commit;
      lake.commit(
          writer,
          LongStream.range(0, rowsEach)
              .mapToObj(i -> insert(i * commits + offset, "t", null))
              .toArray(TestChange[]::new));
      rewritten += lake.compact(writer, TableFixture.ROUTINE);
      assertThat(Integer.parseInt(lake.table().currentSnapshot().summary().get("total-data-files")))
          .isLessThan(13);
    }

    assertThat(rewritten).isLessThan(3L * commits * rowsEach);
    assertThat(lake.table().currentSnapshot().allManifests(lake.io())).hasSizeLessThan(10);
    List<Object> ids = new ArrayList<>();
    for (TableRows file : TableRows.current(lake.table()).byFile()) {
      List<Long> inFile = new ArrayList<>();
      file.forEachRow(values -> inFile.add((Long) values.get(0)));
      assertThat(inFile).isSorted();
      ids.addAll(inFile);
    }
    assertThat(ids.stream().sorted().toList())
        .isEqualTo(LongStream.range(0, commits * rowsEach).boxed().toList());
  }

  @Test
  void routineRewritesAFileOnceAFifthOfItIsDead() {
    open(3, SPEC);
    Random random = new Random(1);
    lake.commit(
        writer,
        LongStream.range(0, 20_000)
            .mapToObj(id -> insert(id, "t", new BigInteger(800, random).toString(36)))
            .toArray(TestChange[]::new));
    lake.commit(
        writer,
        LongStream.range(0, 3999).mapToObj(id -> delete(5 * id)).toArray(TestChange[]::new));
    assertThat(lake.compact(writer, TableFixture.ROUTINE)).isZero();
    List<List<Object>> rows = new ArrayList<>(lake.rows(Expressions.notEqual("id", 1L)));

    lake.commit(writer, delete(1L));

    assertThat(lake.compact(writer, TableFixture.ROUTINE)).isEqualTo(16_000);
    assertThat(lake.table().currentSnapshot().summary()).containsEntry("total-delete-files", "0");
    lake.assertHolds(rows);
  }

  @Test
  void copyOnWriteAlsoClearsTheDeletesFromBefore() {
    twoFiles();
    lake.commit(writer, insert(3L, "c", null), insert(4L, "d", null), insert(5L, "e", null));
    lake.commit(writer, delete(3L));
    writer.close();

    writer = lake.writer(TableFixture.with(SPEC, TableSpec.COPY_ON_WRITE, "true"));
    lake.commit(writer, update(1L, "a2", null));
    lake.commit(writer, update(4L, TestChange.ABSENT, "kept"));

    assertThat(lake.table().currentSnapshot().summary()).containsEntry("total-delete-files", "0");
    lake.assertRows(
        row(1L, "a2", null), row(2L, "b", null), row(4L, "d", "kept"), row(5L, "e", null));
  }

  @Test
  void nullAndTheWordNullAreTwoPartitions() {
    open(
        3,
        TableFixture.keyedByFirst(
            TableFixture.NOTES, new TableSpec.Partitioning(2, Transforms.identity())));
    lake.commit(writer, insert(1L, null, null), insert(2L, "null", null));

    assertThat(writer.maintenance().nextCompaction(TableFixture.THOROUGH, Long.MAX_VALUE))
        .isEmpty();
  }

  private void open(int version, TableSpec spec) {
    lake = new TableFixture(folder, TableFixture.NOTES, version);
    writer = lake.writer(spec);
  }

  private void twoFiles() {
    open(3, SPEC);
    lake.commit(writer, insert(1L, "a", null));
    lake.commit(writer, insert(2L, "b", null));
  }

  private Compaction start() {
    Compaction compaction =
        writer.maintenance().nextCompaction(TableFixture.THOROUGH, Long.MAX_VALUE).orElseThrow();
    compaction.run();
    return compaction;
  }
}
