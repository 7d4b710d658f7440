package dev.firn.cli.internal.command;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.table.ThinnedHistory;
import java.nio.file.Path;
import java.util.List;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SnapshotArgumentTest {
  @Test
  void aTimeInAThinnedHistoryGivesItsCutOrNamesTheOneBefore(@TempDir Path folder) {
    try (Lake lake = Lake.embedded(folder)) {
      TableIdentifier id = TableIdentifier.of("public", "t");
      lake.namespaces().createNamespace(id.namespace());
      Table table =
          lake.catalog()
              .createTable(
                  id, new Schema(Types.NestedField.optional(1, "v", Types.LongType.get())));
      table.newAppend().commit();
      long cut = table.currentSnapshot().snapshotId();
      table.newAppend().commit();
      ThinnedHistory.Entry entry =
          new ThinnedHistory.Entry(cut, table.currentSnapshot().snapshotId(), 10_000, 20_000, 0);
      table
          .updateProperties()
          .set(ThinnedHistory.PROPERTY, ThinnedHistory.toProperty(List.of(entry)))
          .commit();

      assertThat(SnapshotArgument.resolve(table, "1970-01-01T00:00:19.999Z")).isEqualTo(cut);
      assertThatThrownBy(() -> SnapshotArgument.resolve(table, "1970-01-01T00:00:20Z"))
          .isInstanceOf(FirnException.NeedsDecision.class)
          .hasMessageContaining(cut + ", as of 1970-01-01T00:00:10Z")
          .hasMessageContaining("maintenance.max-snapshots");
    }
  }
}
