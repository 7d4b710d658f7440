package dev.firn.events.format;

import dev.firn.source.table.TableName;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Makes an event's table name, or falls back to {@code source.table}. */
final class TableNameResolver {
  /** A table's name becomes a folder's name, perhaps with a suffix. */
  private static final int MAX_NAME_LENGTH = 200;

  private final Optional<TableName> fallback;
  private TableName last = new TableName("", "");

  TableNameResolver(Optional<TableName> fallback) {
    this.fallback = fallback;
  }

  /**
   * @param fields those that should have named the table, for the error message
   */
  TableName resolve(@Nullable String schema, @Nullable String table, String fields) {
    if (schema == null || table == null || schema.isEmpty() || table.isEmpty()) {
      return fallback.orElseThrow(
          () ->
              new BadEventException(
                  "it names no table in %s, and source.table is not set".formatted(fields)));
    }
    if (!table.equals(last.table()) || !schema.equals(last.schema())) {
      if (schema.length() > MAX_NAME_LENGTH || table.length() > MAX_NAME_LENGTH) {
        throw new BadEventException(
            "its table's name is longer than " + MAX_NAME_LENGTH + " characters");
      }
      last = new TableName(schema, table);
    }
    return last;
  }
}
