package dev.firn.engine.plan;

import java.util.List;
import java.util.Optional;
import org.apache.iceberg.PartitionField;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;

/**
 * A table keeps every partition spec that it ever had, and those limit how its schema can change.
 */
final class PartitionSpecHistory {
  private PartitionSpecHistory() {}

  /**
   * The ids of the columns that have a partition field of this name. While such a column is in the
   * schema, Iceberg lets no other column have the name.
   */
  static List<Integer> sourceIdsOfField(Table table, String name) {
    return table.specs().values().stream()
        .flatMap(spec -> spec.fields().stream())
        .filter(field -> field.name().equals(name))
        .map(PartitionField::sourceId)
        .toList();
  }

  /**
   * A partition field of the table's present files whose column a schema lacks. Iceberg cannot
   * delete rows from such files.
   */
  static Optional<String> orphanedField(Table table, Schema schema) {
    for (PartitionSpec spec : table.specs().values()) {
      for (PartitionField field : spec.fields()) {
        if (!field.transform().isVoid()
            && schema.findField(field.sourceId()) == null
            && hasFiles(table, spec)) {
          return Optional.of(field.name());
        }
      }
    }
    return Optional.empty();
  }

  private static boolean hasFiles(Table table, PartitionSpec spec) {
    Snapshot current = table.currentSnapshot();
    return current != null
        && current.dataManifests(table.io()).stream()
            .filter(manifest -> manifest.partitionSpecId() == spec.specId())
            .anyMatch(manifest -> manifest.hasAddedFiles() || manifest.hasExistingFiles());
  }
}
