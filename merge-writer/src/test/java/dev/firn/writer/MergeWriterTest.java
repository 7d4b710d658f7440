package dev.firn.writer;

import java.util.List;
import java.nio.file.Path;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import static org.assertj.core.api.Assertions.assertThat;
import static dev.firn.writer.Change.insert;
import static dev.firn.writer.Change.update;
import static dev.firn.writer.Change.before;
import static dev.firn.writer.Change.delete;
import static dev.firn.writer.Change.row;
import static dev.firn.writer.Change.ABSENT;
import static dev.firn.writer.LakeTable.NOTES;
import static dev.firn.writer.LakeTable.keyedByFirst;

class MergeWriterTest {
  private static final TableShape KEYED = keyedByFirst(NOTES);

  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void copiesThenInsertsUpdatesAndDeletes(int version) {
    try (LakeTable lake = new LakeTable(folder, NOTES, version)) {
      lake.copy(KEYED, List.of(row(2L, "b", "two"), row(1L, "a", "one"), row(3L, "c", null)));
      assertThat(lake.table().currentSnapshot().summary()).containsEntry("firn.kind", "copy");
      lake.assertRows(row(1L, "a", "one"), row(2L, "b", "two"), row(3L, "c", null));

      try (MergeWriter writer = lake.writer(KEYED)) {
        lake.commit(writer, update(1L, "A", ABSENT), insert(4L, "d", "four"));
        lake.commit(writer, delete(3L), before(4L), update(5L, ABSENT, new Change.Rescued(null, "x")));
        assertThat(writer.position()).contains("3");
        assertThat(writer.snapshotId()).hasValue(lake.table().currentSnapshot().snapshotId());
      }
      lake.assertRows(
          row(1L, "A", "one"), row(2L, "b", "two"), row(5L, "d", new Change.Rescued(null, "x")));
      assertThat(MergeWriter.rescuedFields(lake.table())).containsExactly(3);
    }
  }
}
