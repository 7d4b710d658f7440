package dev.firn.writer.internal;

import static dev.firn.writer.internal.Change.before;
import static dev.firn.writer.internal.Change.delete;
import static dev.firn.writer.internal.Change.insert;
import static dev.firn.writer.internal.Change.row;
import static dev.firn.writer.internal.Change.update;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Two pipelines write one table, and neither replaces the other's rows. */
class SharedTableTest {
  @TempDir Path folder;
  @AutoClose private LakeTable lake;
  private TableShape shape = LakeTable.keyedByFirst(LakeTable.NOTES);

  @ParameterizedTest(name = "copy on write: {0}")
  @ValueSource(booleans = {false, true})
  void aChangeThatMeetsTheOthersRowIsRefusedEvenAfterThatHasMoved(boolean copyOnWrite) {
    shape = LakeTable.with(shape, TableShape.COPY_ON_WRITE, Boolean.toString(copyOnWrite));
    create();
    commit("east", insert(1L, "east", null), insert(3L, "east", null));
    commit("east", insert(5L, "east", null));
    commit("west", insert(2L, "west", null), insert(4L, "west", null));
    commit("east", delete(3L));
    try (MergeWriter writer = writer("west")) {
      assertThat(lake.compact(writer, LakeTable.THOROUGH)).isEqualTo(2);
    }

    assertConflict("west", insert(1L, "west", null));
    assertConflict("west", update(1L, "west", null));
    assertConflict("west", before(2L), update(5L, "west", null));
    assertConflict("east", insert(2L, "east", null));
    commit("west", delete(1L), insert(3L, "west", null), insert(4L, "again", null));
    commit("east", insert(5L, "again", null));

    lake.assertRows(
        row(1L, "east", null),
        row(2L, "west", null),
        row(3L, "west", null),
        row(4L, "again", null),
        row(5L, "again", null));
  }

  @Test
  void theSlowerOfTwoFirstCopiesIsRefused() {
    create();
    lake.cue(
        commit -> {
          commit("east", insert(1L, "east", null));
          commit.run();
        });

    assertConflict("west", insert(1L, "west", null));
    lake.assertRows(row(1L, "east", null));
  }

  @Test
  void inAFileOfAnUnknownWriterOnlyANewKeyIsAConflict() {
    create();
    commit("east", insert(1L, "east", null));
    commit("west", insert(2L, "west", null), insert(4L, "west", null), insert(6L, "west", null));
    OtherEngine.compact(lake.table());

    assertConflict("west", insert(1L, "west", null));
    assertConflict("west", before(2L), update(1L, "west", null));
    commit("west", update(2L, "updated", null), delete(4L), insert(4L, "anew", null));
    copyAgain("west", insert(2L, "updated", null), insert(6L, "copied again", null));

    lake.assertRows(row(1L, "east", null), row(2L, "updated", null), row(6L, "copied again", null));
  }

  @Test
  void aRepeatedCopyReplacesThePipelinesOwnRowsAndNoOthers() {
    create();
    commit("east", insert(1L, "east", null));
    commit("west", insert(2L, "west", null), insert(4L, "west", null));

    assertThatThrownBy(() -> copyAgain("west", insert(1L, "west", null)))
        .hasMessageContaining("the pipeline east");
    copyAgain("west", insert(2L, "again", null));

    lake.assertRows(row(1L, "east", null), row(2L, "again", null));
  }

  @Test
  void aKeyThatTheOtherHasDeletedSoftlyIsFree() {
    Schema schema =
        new Schema(
            required(1, "id", Types.LongType.get()),
            optional(2, "title", Types.StringType.get()),
            optional(3, TableShape.DELETED, Types.BooleanType.get()));
    shape =
        new TableShape(
            schema, List.of(1), List.of(), Set.of(TableShape.Rule.SOFT_DELETES), Map.of());
    create();
    commit("east", insert(1L, "east"), insert(2L, "east"), delete(2L));

    assertConflict("west", insert(1L, "west"));
    commit("west", insert(2L, "west"));

    lake.assertRows(row(1L, "east", false), row(2L, "west", false));
  }

  @Test
  void pipelinesThatMergeColumnsShareTheirRows() {
    shape =
        new TableShape(
            LakeTable.NOTES,
            List.of(1),
            List.of(),
            Set.of(TableShape.Rule.NULL_KEEPS_VALUE),
            Map.of());
    create();
    commit("east", insert(1L, "east", null));
    commit("west", insert(1L, null, "west"));

    lake.assertRows(row(1L, "east", "west"));
  }

  @Test
  void aRowStaysAPipelinesOwnAfterAnotherHasMergedColumnsIntoIt() {
    TableShape replacing = shape;
    create();
    commit("east", insert(1L, "east", null), insert(2L, "east", null));
    shape =
        new TableShape(
            LakeTable.NOTES,
            List.of(1),
            List.of(),
            Set.of(TableShape.Rule.NULL_KEEPS_VALUE),
            Map.of());
    commit("west", insert(1L, null, "west"), insert(2L, null, "west"));

    shape = replacing;
    commit("east", delete(1L), update(2L, "changed", Change.ABSENT));

    lake.assertRows(row(2L, "changed", "west"));
  }

  private void create() {
    lake = new LakeTable(folder, shape.schema(), 3);
  }

  private void assertConflict(String pipeline, Change... changes) {
    assertThatThrownBy(() -> commit(pipeline, changes))
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContaining(pipeline.equals("east") ? "west" : "east");
  }

  private void commit(String pipeline, Change... changes) {
    try (MergeWriter writer = writer(pipeline)) {
      lake.commit(writer, changes);
    }
  }

  private void copyAgain(String pipeline, Change... rows) {
    try (MergeWriter writer = writer(pipeline)) {
      writer.replaceOwnRows();
      lake.commit(writer, rows);
    }
  }

  private MergeWriter writer(String pipeline) {
    return MergeWriter.open(
        lake.counted(),
        shape,
        new MergeWriter.Settings(pipeline, lake.cache().resolve(pipeline), LakeTable.ROOMY),
        lake.allocator());
  }
}
