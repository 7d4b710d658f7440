package dev.firn.engine.plan;

import static dev.firn.source.config.TableRule.BLANK_COLUMN;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.writer.spec.TableSpec;
import java.util.HashSet;
import java.util.Locale;
import java.util.Set;
import org.apache.iceberg.types.Types.NestedField;

/** Gives columns names that every engine can tell apart: their own, else with _2, _3 and so on. */
final class ColumnNameAllocator {
  /**
   * Iceberg's metadata columns, Trino's hidden ones, and those of Firn's own that tell what a table
   * is.
   */
  private static final Set<String> RESERVED =
      Set.of(
          "_file",
          "_pos",
          "_deleted",
          "_spec_id",
          "_partition",
          "_row_id",
          "_last_updated_sequence_number",
          "_change_type",
          "_change_ordinal",
          "_commit_snapshot_id",
          "$path",
          "$partition",
          "$file_modified_time",
          "$row_id",
          "$last_updated_sequence_number",
          TableSpec.RESCUED,
          TableSpec.DELETED,
          FirnColumns.SEQUENCE,
          FirnColumns.EVENT,
          FirnColumns.EVENT_TIME,
          FirnColumns.EVENT_NUMBER,
          FirnColumns.UNCHANGED,
          FirnColumns.SNAPSHOT,
          "_rescued.key",
          "_rescued.value");

  private final Set<String> taken = new HashSet<>(RESERVED);

  /**
   * Takes a name if it is free. Iceberg also gives a list's element a name, which must be free too.
   */
  boolean tryReserve(String name) {
    String lower = name.toLowerCase(Locale.ROOT);
    boolean free = !name.isBlank() && !taken.contains(lower) && !taken.contains(lower + ".element");
    if (free) {
      taken.add(lower);
      taken.add(lower + ".element");
    }
    return free;
  }

  /** Reserves a field's name, or else renames the field. */
  NestedField withUniqueName(NestedField field) {
    return tryReserve(field.name())
        ? field
        : NestedField.from(field).withName(reserveNumbered(field.name())).build();
  }

  String reserveNumbered(String name) {
    if (name.isBlank()) {
      return tryReserve(BLANK_COLUMN) ? BLANK_COLUMN : reserveNumbered(BLANK_COLUMN);
    }
    int number = 2;
    while (!tryReserve(name + "_" + number)) {
      number++;
    }
    return name + "_" + number;
  }
}
