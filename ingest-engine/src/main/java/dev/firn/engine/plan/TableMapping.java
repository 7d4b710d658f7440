package dev.firn.engine.plan;

import dev.firn.source.table.Projection;
import dev.firn.source.table.SourceTable;
import dev.firn.writer.spec.TableSpec;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.iceberg.HasTableOperations;

/**
 * How a source table maps to its table in the lake.
 *
 * @param state what to store once the lake has this mapping
 * @param needsCopy why the lake's present files cannot be read with this mapping, if they cannot
 */
public record TableMapping(
    Projection projection, TableSpec spec, TableState state, Optional<String> needsCopy) {

  public SourceTable source() {
    return projection.table();
  }

  /** The lake's fields for those of the source columns that have one. */
  public List<Integer> fieldIds(Collection<Integer> columnIds) {
    return columnIds.stream()
        .map(projection::indexOf)
        .filter(output -> output >= 0)
        .map(output -> fieldId(projection.outputs().get(output)))
        .toList();
  }

  int fieldId(Projection.Output output) {
    return spec.schema().columns().get(output.batchColumn()).fieldId();
  }

  /** This mapping, marked so that the table's earlier snapshots are purged of hidden values. */
  TableMapping withPurgePending(LakeTable target) {
    Map<String, String> properties = new HashMap<>(spec.properties());
    properties.put(
        TableSpec.PURGE_PENDING,
        Long.toString(
            ((HasTableOperations) target.table()).operations().current().lastSequenceNumber()));
    return new TableMapping(
        projection,
        new TableSpec(
            spec.schema(),
            spec.key(),
            spec.partitioning(),
            spec.rules(),
            properties,
            spec.versioning()),
        state,
        needsCopy);
  }
}
