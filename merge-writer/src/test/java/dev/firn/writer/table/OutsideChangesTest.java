package dev.firn.writer.table;

import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.spec.TableSpec;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.iceberg.Schema;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class OutsideChangesTest {
  private static final TableSpec SPEC = TableFixture.keyedByFirst(TableFixture.NOTES);

  @TempDir Path folder;
  @AutoClose private TableFixture lake;

  @Test
  void anOpenWriterCommitsNothingOverThemAndMaintenanceKeepsTheirTrace() {
    twoFiles();
    try (MergeWriter writer = lake.writer(SPEC)) {
      OtherEngine.append(lake.table(), "", List.of(row(9L, "stray", null)));

      assertThatThrownBy(() -> lake.commit(writer, delete(1L)))
          .isInstanceOf(FirnException.OutsideFailure.class)
          .hasMessageContaining("Another engine");
    }
    try (MergeWriter writer = lake.writer(SPEC)) {
      assertThat(lake.compact(writer, TableFixture.THOROUGH)).isZero();
      TableMaintenance.Retention none =
          new TableMaintenance.Retention(Duration.ZERO, Duration.ZERO, Duration.ZERO);
      assertThat(writer.maintenance().expire(none, TableMaintenance.Effort.THOROUGH, Set.of()))
          .isEmpty();
    }
    assertThat(found()).isTrue();

    lake.copy(SPEC, List.of(row(1L, "a", null)));
    assertThat(found()).isFalse();
  }

  @Test
  void maintenanceIsNoChangeEvenOnceItsHistoryHasExpired() {
    twoFiles();
    lake.commit(SPEC, delete(3L));
    lake.table().newAppend().commit();
    assertThat(found()).isFalse();

    OtherEngine.compact(lake.table());
    OtherEngine.compact(lake.table());
    assertThat(found()).isFalse();
  }

  @Test
  void aRollbackShowsInTheNumberOfRowsOnceItsHistoryHasExpired() {
    twoFiles();
    lake.table().manageSnapshots().rollbackTo(lake.table().currentSnapshot().parentId()).commit();
    OtherEngine.compact(lake.table());
    OtherEngine.compact(lake.table());

    assertThat(found()).isTrue();
  }

  @Test
  void aRewriteWithoutTheFlagOfSoftDeletesIsAChange() {
    oneLiveAndOneSoftlyDeletedRow();
    lake.table().updateSchema().deleteColumn(TableSpec.DELETED).commit();
    OtherEngine.overwrite(lake.table(), List.of(row(1L), row(2L)));

    assertThat(found()).isTrue();
  }

  private void oneLiveAndOneSoftlyDeletedRow() {
    Schema schema =
        new Schema(
            required(1, "id", Types.LongType.get()),
            optional(2, TableSpec.DELETED, Types.BooleanType.get()));
    TableSpec soft =
        new TableSpec(
            schema, List.of(1), List.of(), Set.of(TableSpec.MergeRule.SOFT_DELETES), Map.of());
    lake = new TableFixture(folder, schema, 3);
    lake.commit(soft, insert(1L));
    lake.commit(soft, insert(2L), delete(2L));
  }

  @Test
  void removingRowsThatAreDeletedSoftlyIsNoChange() {
    oneLiveAndOneSoftlyDeletedRow();
    lake.table().newDelete().deleteFromRowFilter(Expressions.equal("id", 2L)).commit();
    assertThat(found()).isFalse();

    lake.table().newDelete().deleteFromRowFilter(Expressions.equal("id", 1L)).commit();
    assertThat(found()).isTrue();
  }

  @Test
  void anOverwriteIsAChangeOnlyIfItsRowsDiffer() {
    twoFiles();
    OtherEngine.overwrite(
        lake.table(), List.of(row(3L, "c", null), row(1L, "a", null), row(2L, "b", null)));
    assertThat(found()).isFalse();

    OtherEngine.overwrite(
        lake.table(), List.of(row(1L, "a", null), row(2L, "c", null), row(3L, "b", null)));
    assertThat(found()).isTrue();
  }

  private void twoFiles() {
    lake = new TableFixture(folder, TableFixture.NOTES, 3);
    lake.commit(SPEC, insert(1L, "a", null));
    lake.commit(SPEC, insert(2L, "b", null), insert(3L, "c", null));
  }

  private boolean found() {
    return OutsideChanges.existIn(lake.table(), TableFixture.PIPELINE);
  }
}
