package dev.firn.writer;

import static dev.firn.writer.fixtures.TestChange.before;
import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static dev.firn.writer.fixtures.TestChange.update;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.WriterSettings;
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
  @AutoClose private TableFixture lake;
  private TableSpec spec = TableFixture.keyedByFirst(TableFixture.NOTES);

  @ParameterizedTest(name = "copy on write: {0}")
  @ValueSource(booleans = {false, true})
  void aChangeThatMeetsTheOthersRowIsRefusedEvenAfterThatHasMoved(boolean copyOnWrite) {
    spec = TableFixture.with(spec, TableSpec.COPY_ON_WRITE, Boolean.toString(copyOnWrite));
    create();
    commit("east", insert(1L, "east", null), insert(3L, "east", null));
    commit("east", insert(5L, "east", null));
    commit("west", insert(2L, "west", null), insert(4L, "west", null));
    commit("east", delete(3L));
    try (MergeWriter writer = writer("west")) {
      assertThat(lake.compact(writer, TableFixture.THOROUGH)).isEqualTo(2);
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
            optional(3, TableSpec.DELETED, Types.BooleanType.get()));
    spec =
        new TableSpec(
            schema, List.of(1), List.of(), Set.of(TableSpec.MergeRule.SOFT_DELETES), Map.of());
    create();
    commit("east", insert(1L, "east"), insert(2L, "east"), delete(2L));

    assertConflict("west", insert(1L, "west"));
    commit("west", insert(2L, "west"));

    lake.assertRows(row(1L, "east", false), row(2L, "west", false));
  }

  @Test
  void pipelinesThatMergeColumnsShareTheirRows() {
    spec =
        new TableSpec(
            TableFixture.NOTES,
            List.of(1),
            List.of(),
            Set.of(TableSpec.MergeRule.NULL_KEEPS_VALUE),
            Map.of());
    create();
    commit("east", insert(1L, "east", null));
    commit("west", insert(1L, null, "west"));

    lake.assertRows(row(1L, "east", "west"));
  }

  @Test
  void aRowStaysAPipelinesOwnAfterAnotherHasMergedColumnsIntoIt() {
    TableSpec replacing = spec;
    create();
    commit("east", insert(1L, "east", null), insert(2L, "east", null));
    spec =
        new TableSpec(
            TableFixture.NOTES,
            List.of(1),
            List.of(),
            Set.of(TableSpec.MergeRule.NULL_KEEPS_VALUE),
            Map.of());
    commit("west", insert(1L, null, "west"), insert(2L, null, "west"));

    spec = replacing;
    commit("east", delete(1L), update(2L, "changed", TestChange.ABSENT));

    lake.assertRows(row(2L, "changed", "west"));
  }

  @Test
  void aNewCopyKeepsItsUnchangedRowsAndTheyStayItsOwn() {
    create();
    commit("east", insert(1L, "east", null), insert(3L, "east", null), insert(5L, "east", null));
    commit("west", insert(2L, "west", null));

    copyAgain("east", insert(1L, "east", null), insert(3L, "changed", null));

    assertThat(lake.table().currentSnapshot().summary()).containsEntry("added-records", "1");
    lake.assertRows(row(1L, "east", null), row(2L, "west", null), row(3L, "changed", null));
    assertConflict("west", insert(1L, "west", null));
    assertConflict("west", insert(3L, "west", null));
    copyAgain("east", insert(3L, "changed", null));
    lake.assertRows(row(2L, "west", null), row(3L, "changed", null));
  }

  private void create() {
    lake = new TableFixture(folder, spec.schema(), 3);
  }

  private void assertConflict(String pipeline, TestChange... changes) {
    assertThatThrownBy(() -> commit(pipeline, changes))
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContaining(pipeline.equals("east") ? "west" : "east");
  }

  private void commit(String pipeline, TestChange... changes) {
    try (MergeWriter writer = writer(pipeline)) {
      lake.commit(writer, changes);
    }
  }

  private void copyAgain(String pipeline, TestChange... rows) {
    try (MergeWriter writer = writer(pipeline)) {
      writer.keepUnchangedRows(() -> {});
      writer.replaceOwnRows();
      lake.commit(writer, rows);
    }
  }

  private MergeWriter writer(String pipeline) {
    return MergeWriter.open(
        lake.counted(),
        spec,
        new WriterSettings(pipeline, lake.cache().resolve(pipeline), TableFixture.ROOMY),
        lake.allocator());
  }
}
