package dev.firn.writer;

import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static dev.firn.writer.fixtures.TestChange.update;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.table.BulkLoad;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * A row that only moves keeps its id and its sequence number, as Iceberg's own reader sees them.
 */
class RowLineageTest {
  private static final TableSpec SPEC = TableFixture.keyedByFirst(TableFixture.NOTES);

  @TempDir Path folder;
  @AutoClose private TableFixture lake;

  @Test
  void compactionKeepsItForFilesOfEveryAge() {
    lake = new TableFixture(folder, TableFixture.NOTES, 3);
    lake.commit(SPEC, inserts(0));
    try (MergeWriter writer = lake.writer(SPEC)) {
      for (int round = 1; round < 3; round++) {
        lake.commit(writer, inserts(round));
        lake.commit(writer, update(3L * round, "changed", null), delete(30L * round));
        Map<Object, List<Long>> before = OtherEngine.lineage(lake.table());

        assertThat(lake.compact(writer, TableFixture.THOROUGH)).isEqualTo(before.size());

        assertThat(OtherEngine.lineage(lake.table())).isEqualTo(before);
      }
    }
  }

  @Test
  void aStagedCopyHasTheIdsOfTheCommitThatShowedIt() {
    lake = new TableFixture(folder, TableFixture.NOTES, 3);
    try (MergeWriter writer = lake.writer(SPEC);
        BulkLoad load = writer.newLoad();
        BulkLoad.Part part = load.newPart();
        ChangeBatch batch = TestChange.batch(writer, List.of(inserts(0)))) {
      part.write(batch);
      part.finish();
      writer.stage(load, new CommitInfo(CommitInfo.Kind.COPY, "0", "note"));
    }
    try (MergeWriter writer = lake.writer(SPEC)) {
      writer.replaceWith(writer.resumeLoad());
      lake.commit(writer, insert(1L, "new", null));
      Map<Object, List<Long>> before = OtherEngine.lineage(lake.table());

      assertThat(lake.compact(writer, TableFixture.THOROUGH)).isEqualTo(before.size());

      assertThat(OtherEngine.lineage(lake.table())).isEqualTo(before);
    }
  }

  @Test
  void copyOnWriteKeepsItForTheRowsThatDidNotChange() {
    lake = new TableFixture(folder, TableFixture.NOTES, 3);
    try (MergeWriter writer =
        lake.writer(TableFixture.with(SPEC, TableSpec.COPY_ON_WRITE, "true"), 1)) {
      lake.commit(writer, inserts(0));
      Map<Object, List<Long>> before = OtherEngine.lineage(lake.table());

      // The new rows spill into a file, which is rewritten along with the old one.
      TableFixture.apply(writer, insert(1L, "new", null), insert(2L, "gone", null));
      lake.commit(writer, delete(2L), update(3L, "changed", null));

      Map<Object, List<Long>> after = OtherEngine.lineage(lake.table());
      before.remove(3L);
      assertThat(after).hasSize(before.size() + 2).containsAllEntriesOf(before);
      assertThat(after.values().stream().map(lineage -> lineage.get(0))).doesNotHaveDuplicates();
      assertThat(List.of(after.get(1L).get(1), after.get(3L).get(1)))
          .containsOnly(lake.table().currentSnapshot().sequenceNumber());

      lake.commit(writer, delete(6L));
      after.remove(6L);
      assertThat(OtherEngine.lineage(lake.table())).isEqualTo(after);
    }
  }

  @Test
  void rowsOfAnUpgradedTableGetTheirIdsOnce() {
    lake = new TableFixture(folder, TableFixture.NOTES, 2);
    lake.commit(SPEC, inserts(0));
    lake.commit(SPEC, inserts(1));
    lake.table().updateProperties().set(TableProperties.FORMAT_VERSION, "3").commit();

    try (MergeWriter writer = lake.writer(SPEC)) {
      assertThat(lake.compact(writer, TableFixture.THOROUGH)).isEqualTo(4000);
    }

    assertThat(OtherEngine.lineage(lake.table()).values().stream().map(lineage -> lineage.get(0)))
        .hasSize(4000)
        .doesNotContainNull()
        .doesNotHaveDuplicates();
  }

  @Test
  void aColumnOfTheSourceMayHaveTheSameName() {
    Schema schema =
        new Schema(
            required(1, "id", Types.LongType.get()), optional(2, "_row_id", Types.LongType.get()));
    lake = new TableFixture(folder, schema, 3);
    try (MergeWriter writer = lake.writer(TableFixture.keyedByFirst(schema))) {
      lake.commit(writer, insert(1L, 70L));
      lake.commit(writer, insert(2L, null));
      assertThat(lake.compact(writer, TableFixture.THOROUGH)).isEqualTo(2);
    }

    lake.assertRows(row(1L, 70L), row(2L, null));
  }

  private static TestChange[] inserts(int offset) {
    return LongStream.range(0, 2000)
        .mapToObj(i -> insert(3 * i + offset, "title", null))
        .toArray(TestChange[]::new);
  }
}
