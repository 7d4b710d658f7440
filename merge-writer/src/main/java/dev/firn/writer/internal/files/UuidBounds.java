package dev.firn.writer.internal.files;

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
public final class UuidBounds {
  private static final int PRIVATE_ID_OFFSET = 1_000_000_000;

  /** The table property that says that no file with the first release's bounds is left. */
  private static final String HIDDEN_PROPERTY = "firn.uuid-bounds-hidden";

  private UuidBounds() {}

  /** Whether files that the first release wrote may have bounds that other engines misread. */
  public static boolean mayBeExposedIn(TableMetadata table) {
    return !table.properties().containsKey(HIDDEN_PROPERTY) && hasUuidColumn(table.schema());
  }

  /** The properties for a commit to a table that leaves these files. */
  public static Map<String, String> toProperties(TableMetadata table, TableFiles files) {
    boolean show =
        mayBeExposedIn(table)
            && files.live().stream()
                .anyMatch(file -> UncommittedFiles.isFromFirstRelease(file.location()));
    return show ? Map.of() : Map.of(HIDDEN_PROPERTY, "true");
  }

  /** The id under which a file that this release wrote has a field's bounds. */
  static int idOf(NestedField field) {
    return isUuid(field) ? PRIVATE_ID_OFFSET + field.fieldId() : field.fieldId();
  }

  private static boolean hasUuidColumn(Schema schema) {
    return schema.columns().stream().anyMatch(UuidBounds::isUuid);
  }

  /** A new file's metrics, as they are to be stored. */
  static Metrics hide(Metrics metrics, WriteLayout layout) {
    if (!hasUuidColumn(layout.schema())) {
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

  private static Map<Integer, ByteBuffer> hide(
      Map<Integer, ByteBuffer> bounds, WriteLayout layout) {
    Map<Integer, ByteBuffer> stored = new HashMap<>(bounds);
    for (NestedField field : layout.schema().columns()) {
      ByteBuffer bound = isUuid(field) ? stored.remove(field.fieldId()) : null;
      if (bound != null && layout.keyEncoder().fields().contains(field)) {
        stored.put(idOf(field), bound);
      }
    }
    return stored;
  }

  private static boolean isUuid(NestedField field) {
    return field.type().typeId() == Type.TypeID.UUID;
  }
}
