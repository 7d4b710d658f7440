package dev.firn.writer.internal;

import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import org.apache.iceberg.Metrics;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types.NestedField;

/**
 * Keeps the bounds of UUID columns from other engines.
 *
 * <p>Engines order UUIDs as unsigned, and Iceberg's Java library compares bounds as signed. No
 * bounds are right under both orders for every filter, so a manifest has none for such a column.
 * Firn's lookups need those of the key. They are stored under an id that no column has, which
 * readers pass over as they do a dropped column's.
 */
final class UuidBounds {
  private static final int OWN_IDS = 1_000_000_000;

  /** The table property that says that no file with the first release's bounds is left. */
  private static final String HIDDEN = "firn.uuid-bounds-hidden";

  private UuidBounds() {}

  /** Whether files that the first release wrote may have bounds that other engines misread. */
  static boolean mayShowIn(TableMetadata table) {
    return !table.properties().containsKey(HIDDEN) && areIn(table.schema());
  }

  /** The properties for a commit to a table that leaves these files. */
  static Map<String, String> toProperties(TableMetadata table, TableFiles files) {
    boolean show =
        mayShowIn(table)
            && files.live().stream().anyMatch(file -> NewFiles.isFirstReleases(file.location()));
    return show ? Map.of() : Map.of(HIDDEN, "true");
  }

  /** The id under which a file that this release wrote has a field's bounds. */
  static int idOf(NestedField field) {
    return isUuid(field) ? OWN_IDS + field.fieldId() : field.fieldId();
  }

  private static boolean areIn(Schema schema) {
    return schema.columns().stream().anyMatch(UuidBounds::isUuid);
  }

  /** A new file's metrics, as they are to be stored. */
  static Metrics hide(Metrics metrics, Layout layout) {
    if (!areIn(layout.schema())) {
      return metrics;
    }
    return new Metrics(
        metrics.recordCount(),
        metrics.columnSizes(),
        metrics.valueCounts(),
        metrics.nullValueCounts(),
        metrics.nanValueCounts(),
        hide(metrics.lowerBounds(), layout),
        hide(metrics.upperBounds(), layout));
  }

  private static Map<Integer, ByteBuffer> hide(Map<Integer, ByteBuffer> bounds, Layout layout) {
    Map<Integer, ByteBuffer> stored = new HashMap<>(bounds);
    for (NestedField field : layout.schema().columns()) {
      ByteBuffer bound = isUuid(field) ? stored.remove(field.fieldId()) : null;
      if (bound != null && layout.keys().fields().contains(field)) {
        stored.put(idOf(field), bound);
      }
    }
    return stored;
  }

  private static boolean isUuid(NestedField field) {
    return field.type().typeId() == Type.TypeID.UUID;
  }
}
