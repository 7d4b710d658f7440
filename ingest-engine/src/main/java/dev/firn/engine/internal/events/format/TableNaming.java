package dev.firn.engine.internal.events.format;

import dev.firn.engine.internal.source.TableName;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Names the tables of events. */
final class TableNaming {
  /** A name becomes a folder's, with a number perhaps. */
  private static final int LONGEST = 200;

  private final Optional<TableName> fallback;
  private TableName last = new TableName("", "");

  TableNaming(Optional<TableName> fallback) {
    this.fallback = fallback;
  }

  /** Takes the fields that should have named the table, for the complaint. */
  TableName named(@Nullable String schema, @Nullable String table, String fields) {
    if (schema == null || table == null || schema.isEmpty() || table.isEmpty()) {
      return fallback.orElseThrow(
          () ->
              new BadEvent(
                  "it names no table in %s, and source.table is not set".formatted(fields)));
    }
    if (!table.equals(last.table()) || !schema.equals(last.schema())) {
      if (schema.length() > LONGEST || table.length() > LONGEST) {
        throw new BadEvent("its table's name is longer than " + LONGEST + " characters");
      }
      last = new TableName(schema, table);
    }
    return last;
  }
}
