package dev.firn.engine.plan;

import dev.firn.catalog.table.CommittedPosition;
import dev.firn.source.SourcePosition;
import dev.firn.source.table.TableName;
import java.util.Optional;
import java.util.OptionalLong;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotSummary;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.util.PropertyUtil;

/** A table of the lake, and the source table that it stands for in one pipeline. */
public record LakeTable(TableIdentifier id, TableName source, Table table, String pipeline) {
  public String name() {
    return id.toString();
  }

  /** What the pipeline has stored in the table, as of the table's last refresh. */
  public TableState state() {
    return TableState.of(table, pipeline);
  }

  /** The position that the pipeline has committed with the table, if it has committed at all. */
  public Optional<SourcePosition> position() {
    return committed().map(committed -> new SourcePosition(committed.position()));
  }

  /** Whether another engine has rolled the table back behind the pipeline's last commit. */
  public boolean isRolledBack() {
    TableMetadata metadata = ((HasTableOperations) table).operations().current();
    return committed().filter(committed -> committed.isRolledBack(metadata)).isPresent();
  }

  public OptionalLong snapshotId() {
    Snapshot current = table.currentSnapshot();
    return current == null ? OptionalLong.empty() : OptionalLong.of(current.snapshotId());
  }

  /** The size of the files of its current snapshot. */
  public long sizeInBytes() {
    return total(SnapshotSummary.TOTAL_FILE_SIZE_PROP);
  }

  /** The rows in those files, with the deleted ones. */
  public long storedRowCount() {
    return total(SnapshotSummary.TOTAL_RECORDS_PROP);
  }

  private long total(String property) {
    Snapshot current = table.currentSnapshot();
    return current == null ? 0 : PropertyUtil.propertyAsLong(current.summary(), property, 0);
  }

  private Optional<CommittedPosition> committed() {
    return CommittedPosition.read(table.properties(), pipeline);
  }
}
