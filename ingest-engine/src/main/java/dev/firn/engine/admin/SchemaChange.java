package dev.firn.engine.admin;

import dev.firn.catalog.table.ThinnedHistory;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Types.NestedField;

/** A change of a table's columns in the lake, in words. */
public record SchemaChange(Instant time, String description) {
  /** Those that the table's snapshots still show, the latest first. */
  static List<SchemaChange> of(Table table) {
    List<SchemaChange> changes = new ArrayList<>();
    Map<Integer, Schema> schemas = table.schemas();
    Snapshot later = null;
    for (Snapshot snapshot : ThinnedHistory.of(table).ancestors(table.currentSnapshot())) {
      Schema before = snapshot.schemaId() == null ? null : schemas.get(snapshot.schemaId());
      Schema after =
          later == null || later.schemaId() == null ? null : schemas.get(later.schemaId());
      if (later != null
          && before != null
          && after != null
          && before.schemaId() != after.schemaId()) {
        Instant time = Instant.ofEpochMilli(later.timestampMillis());
        differences(before, after).forEach(text -> changes.add(new SchemaChange(time, text)));
      }
      later = snapshot;
    }
    return changes;
  }

  private static List<String> differences(Schema before, Schema after) {
    List<String> texts = new ArrayList<>();
    before.columns().stream()
        .filter(old -> after.findField(old.fieldId()) == null)
        .forEach(old -> texts.add("dropped " + old.name()));
    for (NestedField field : after.columns()) {
      NestedField old = before.findField(field.fieldId());
      if (old == null) {
        texts.add("added %s %s".formatted(field.name(), field.type()));
        continue;
      }
      if (!old.name().equals(field.name())) {
        texts.add("renamed %s to %s".formatted(old.name(), field.name()));
      }
      if (!old.type().equals(field.type())) {
        texts.add("widened %s from %s to %s".formatted(field.name(), old.type(), field.type()));
      }
    }
    return texts;
  }
}
